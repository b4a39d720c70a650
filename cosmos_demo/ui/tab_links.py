"""Take a result to the Ask tab, and a clip to the Generate tab."""

import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.catalog.generators import POCKET
from cosmos_demo.catalog.modes import default_mode
from cosmos_demo.events import Event
from cosmos_demo.ui.ask.media_actions import MediaActions
from cosmos_demo.ui.context import App
from cosmos_demo.ui.generate.form import Updates
from cosmos_demo.ui.generate.form_actions import FormActions
from cosmos_demo.ui.generate.state import GenerateState
from cosmos_demo.ui.generate.work import show_work
from cosmos_demo.ui.theme import PRIVATE_EVENT
from cosmos_demo.workflows.prompt_writing import guess_what_follows

_ABOUT_A_RESULT = (
    "Is this physically plausible?",
    "Describe what you see.",
    "What looks wrong or unnatural here?",
)
_MINIATURE = "The miniature can continue only its own clips: real footage needs a Cosmos generator."
# Shown until the reasoner has written a better prompt, and kept if it cannot.
_GOES_ON = "The scene goes on naturally from here."


def connect_tabs(app: App, asking: MediaActions, generating: FormActions) -> None:
    ask, make = asking.controls, generating.controls

    def find_result(event: gr.EventData, request: gr.Request) -> tuple[Path, str, tuple[str, ...]]:
        entry = app.galleries.of(request).get(getattr(event, "name", None))
        return entry.file, f"Generated, seed {entry.record.recipe.seed}", _ABOUT_A_RESULT

    def imagine(reasoner: str | None, typed: str, request: gr.Request) -> Iterator[Updates]:
        visit = app.visits.of(request)
        if (conversation := asking.shown(request)) is None:
            yield gr.skip()
            return
        media = conversation.media
        part, visit.state(GenerateState).plain_prompt = (
            (conversation.start, conversation.end),
            typed,
        )
        yield {
            make.mode: default_mode(video=True, has_start=True),
            make.prompt: _GOES_ON,
            make.undo: gr.update(visible=bool(typed)),
        }
        yield from generating.open(visit, media, conversation.end, conversation.source_fps)

        def start(stop: threading.Event) -> Generator[Event, None, None]:
            return guess_what_follows(
                app.ask_workflow,
                media,
                part,
                app.reasoners.allowed(reasoner),
                stop,
                conversation.source_fps,
            )

        caution = _MINIATURE if visit.state(GenerateState).model == POCKET.id else ""
        gallery = app.galleries.of(request)
        yield from show_work(make, visit, gallery, start, writes=True, caution=caution)

    often: dict[str, Any] = {"trigger_mode": "multiple", **PRIVATE_EVENT}
    asking.open_on(make.result_panel.select, find_result)
    filled = [make.mode, make.prompt, make.media_panel, *make.redrawn]
    ask.media_panel.submit(imagine, [ask.model, make.prompt], filled, **often)
