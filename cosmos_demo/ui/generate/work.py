"""Run one piece of work for the Generate tab, and show it in the result panel as it goes."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import gradio as gr

from cosmos_demo.errors import Stopped
from cosmos_demo.events import Event, Preview, Progress, Ranked, Saved, Written
from cosmos_demo.media import thumbnail_jpeg
from cosmos_demo.results import Entry, Gallery
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.controls import Controls
from cosmos_demo.ui.generate.form import Updates
from cosmos_demo.ui.generate.state import GenerateState
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.ui.visits import Visit

_PREVIEW_HEIGHT = 480


def show_work(
    controls: Controls,
    visit: Visit,
    gallery: Gallery,
    start: Callable[[threading.Event], Generator[Event, None, None]],
    *,
    writes: bool = False,
    caution: str = "",
) -> Iterator[Updates]:
    """Work that `writes` the prompt locks its box meanwhile, or what is typed would be lost."""
    state, throttle = visit.state(GenerateState), Throttle()
    if not state.working.acquire(blocking=False):
        # After a handler that yields nothing, Gradio empties every output, button labels included.
        yield gr.skip()
        return
    error, note, saved = None, "", False
    written: Updates = {controls.prompt: gr.update(interactive=True)} if writes else {}
    locked = {controls.prompt: gr.update(interactive=False)} if writes else {}
    try:
        stop = visit.begin("generate")
        state.progress = Progress("Starting")
        yield {controls.result_panel: state.result_view(), **controls.buttons(busy=True), **locked}
        with closing(start(stop)) as events:
            for event in events:
                match event:
                    case Progress():
                        state.progress = event
                    case Preview(frame):
                        state.preview = picture_uri(thumbnail_jpeg(frame, _PREVIEW_HEIGHT))
                    case Saved(file, record):
                        show_entry(visit, Entry(file.parent, record))
                        state.ranked, saved = None, True
                    case Ranked(takes):
                        state.ranked, best = event, takes[0].saved
                        show_entry(visit, Entry(best.file.parent, best.record))
                    case Written(prompt) if prompt:
                        written = {
                            controls.prompt: gr.update(value=prompt, interactive=True),
                            controls.undo: gr.update(visible=bool(state.plain_prompt)),
                        }
                        note = "The reasoner wrote the prompt. Edit it, or press Generate."
                if throttle.is_due(event):
                    yield {controls.result_panel: state.result_view()}
    except Stopped:
        note = (
            "Stopped. The takes so far are in your results."
            if saved
            else "Stopped. Nothing was saved."
        )
    except Exception as failure:
        error = describe_failure(failure)
    finally:
        state.progress = state.preview = None
        state.working.release()
    yield {
        controls.result_panel: state.result_view(error=error, note=f"{note} {caution}".strip()),
        controls.ranking: state.ranking(),
        controls.gallery: state.gallery_view(gallery),
        **controls.buttons(busy=False),
        **written,
    }


def show_entry(visit: Visit, entry: Entry) -> None:
    state = visit.state(GenerateState)
    state.served, state.entry = visit.servable(entry.file), entry
