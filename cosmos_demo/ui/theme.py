"""The look: one accent colour, the fonts that Gradio bundles, and nothing fetched from outside."""

from pathlib import Path
from typing import Any

import gradio as gr

STATIC = Path(__file__).parent / "static"
_PAGE_SCRIPTS = ("menus", "focus", "tab_storage", "tabs", "visitor")
# For the page's own events: they draw their own progress, and are no part of the API.
# Hidden progress is still tracked for every output, at a cost to the browser, unless none is named.
PRIVATE_EVENT: dict[str, Any] = {
    "show_progress": "hidden",
    "show_progress_on": [],
    "api_visibility": "private",
}


def launch_look(*, kiosk: bool = False) -> dict[str, Any]:
    theme = gr.themes.Base(
        primary_hue="teal",
        secondary_hue="teal",
        neutral_hue="zinc",
        radius_size="lg",
        font=[
            # The other weights that Gradio bundles lack most letters.
            gr.themes.LocalFont("IBM Plex Sans", (400, 700)),
            "system-ui",
            "sans-serif",
        ],
        font_mono=["ui-monospace", "Menlo", "Consolas", "monospace"],
    ).set(
        color_accent="*primary_600",
        body_background_fill="*neutral_50",
        body_background_fill_dark="*neutral_950",
        body_text_color_subdued="*neutral_500",
        body_text_color_subdued_dark="*neutral_400",
        block_background_fill_dark="*neutral_900",
        border_color_primary_dark="*neutral_800",
        input_background_fill_dark="*neutral_800",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_400",
        button_primary_background_fill_hover_dark="*primary_300",
        button_primary_text_color="white",
        button_primary_text_color_dark="*neutral_950",
    )
    return {
        "theme": theme,
        "head": f"<script>{_read_scripts(*_PAGE_SCRIPTS)}</script>",
        "css_paths": sorted(each for each in STATIC.glob("*.css") if kiosk or each.stem != "kiosk"),
        "favicon_path": STATIC / "icon.svg",
    }


def widget(name: str, value: Any = None, *, also: tuple[str, ...] = (), **options: Any) -> gr.HTML:
    """A component drawn by `static/NAME.html` and `static/NAME.js` from its value.

    `also` names more scripts to run after that one.
    """
    return gr.HTML(
        value,
        html_template=(STATIC / f"{name}.html").read_text(encoding="utf-8"),
        js_on_load=_read_scripts("shared", name, *also),
        apply_default_css=False,
        **options,
    )


def _read_scripts(*names: str) -> str:
    return "\n".join((STATIC / f"{name}.js").read_text(encoding="utf-8") for name in names)
