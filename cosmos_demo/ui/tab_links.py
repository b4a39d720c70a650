"""Take a result to the Ask tab, and a clip to the Generate tab."""

from collections.abc import Iterator
from pathlib import Path

import gradio as gr

from cosmos_demo.ui.ask.media_actions import MediaActions
from cosmos_demo.ui.context import App
from cosmos_demo.ui.generate.starts import Start, Updates
from cosmos_demo.ui.generate.tab import WITH_TAB_ID, GenerateTab
from cosmos_demo.ui.theme import PRIVATE_EVENT
from cosmos_demo.units import format_clock

_ABOUT_A_RESULT = (
    "Is this physically plausible?",
    "Describe what you see.",
    "What looks wrong or unnatural here?",
)


def connect_tabs(app: App, asking: MediaActions, generating: GenerateTab) -> None:
    def find_result(event: gr.EventData, request: gr.Request) -> tuple[Path, str, tuple[str, ...]]:
        entry = app.galleries.of(request).get(getattr(event, "name", None))
        return entry.file, f"Generated, seed {entry.record.recipe.seed}", _ABOUT_A_RESULT

    def imagine(reasoner: str | None, tab: str, request: gr.Request) -> Iterator[Updates]:
        if (shown := asking.shown(request)) is None:
            yield gr.skip()
            return
        name = "The clip from Ask" + (
            f", going on from {format_clock(shown.end)}" if shown.end else ""
        )
        clip = Start(shown.media, name, (shown.start, shown.end), shown.source_fps)
        yield from generating.imagine(tab, request, clip, reasoner)

    asking.open_on(generating.widget.select, find_result)
    asking.controls.media_panel.submit(
        imagine,
        [asking.controls.model, generating.widget],
        [generating.widget, generating.starts.media_panel],
        js=WITH_TAB_ID.format(count=2),
        trigger_mode="multiple",
        **PRIVATE_EVENT,
    )
