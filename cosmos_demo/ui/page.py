"""The page: its heading and tabs."""

from html import escape

import gradio as gr

from cosmos_demo.catalog import Generator, Reasoner
from cosmos_demo.ui.ask.tab import add_ask_tab
from cosmos_demo.ui.context import App
from cosmos_demo.ui.engines_tab import add_engines_tab
from cosmos_demo.ui.generate.tab import add_generate_tab
from cosmos_demo.ui.live import add_live
from cosmos_demo.ui.tab_links import connect_tabs
from cosmos_demo.ui.theme import PRIVATE_EVENT, STATIC
from cosmos_demo.units import format_bytes, format_duration


def add_tabs(page: gr.Blocks, app: App) -> None:
    def gpu_banner() -> str:
        trouble = app.manager.hardware().trouble
        if trouble is None or not (app.manager.hosts(Reasoner) or app.manager.hosts(Generator)):
            return ""
        if app.profile.has_visitors:  # The cause and the cure are in the owner's log.
            return f'<div class="notice warning" role="alert">{escape(trouble.effect)}</div>'
        return (
            f'<div class="notice warning" role="alert"><strong>{escape(trouble.problem)}</strong> '
            f"{escape(trouble.effect)} {escape(trouble.remedy)}"
            f"<code>{escape(trouble.command)}</code></div>"
        )

    _plain(
        f'<header class="masthead">{(STATIC / "icon.svg").read_text()}<h1>Cosmos Demo</h1>'
        "<p>World models that understand video, and imagine more</p></header>"
    )
    banner = _plain("", "gpu-banner")
    with gr.Tabs(elem_id="tabs"):
        with gr.Tab("Ask", id="ask"):
            asking = add_ask_tab(page, app)
        with gr.Tab("Generate", id="generate", render_children=True):
            generating = add_generate_tab(app)
        if app.profile.live:
            with gr.Tab("Live", id="live", render_children=True):
                add_live(app)
        with gr.Tab("Engines", id="engines", render_children=True):
            add_engines_tab(app)
    connect_tabs(app, asking, generating)
    if kept := app.profile.result_seconds:
        limits = app.profile.limits
        terms = (
            f"Only you see your files, and they are deleted after {format_duration(kept)}. "
            f"A clip can be up to {format_bytes(limits.max_bytes)} and "
            f"{format_duration(limits.max_seconds)}."
        )
        _plain(f'<p class="aside terms">{escape(terms)}</p>')
    page.load(gpu_banner, outputs=banner, **PRIVATE_EVENT)
    page.load(None, js="() => window.reopenLastTab()", **PRIVATE_EVENT)


def _plain(html: str, name: str | None = None) -> gr.HTML:
    return gr.HTML(html, elem_id=name, apply_default_css=False, js_on_load=None)
