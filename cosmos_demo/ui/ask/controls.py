"""The Ask tab's components, laid out."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.examples import Example
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.models import ReasonerMenu, reasoner_label
from cosmos_demo.ui.calls import page_call
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.media_panel import media_panel_widget
from cosmos_demo.ui.models import empty_card
from cosmos_demo.ui.offer import offer_widget
from cosmos_demo.ui.theme import widget
from cosmos_demo.workflows.ask import DEFAULT_FPS, AskOptions

_AUTO = "Auto"


class Controls:
    def __init__(
        self, menu: ReasonerMenu, examples: dict[str, Example], export: Callable[..., Any]
    ) -> None:
        self._menu, self._export = menu, export
        tiles = [
            {"name": each.name, "title": each.title, "src": picture_uri(each.poster.read_bytes())}
            for each in examples.values()
        ]
        with gr.Row(elem_classes="workspace"):
            with gr.Column(scale=1, min_width=320):
                self.media_panel = media_panel_widget(
                    "ask-media",
                    "Drop a video or picture here",
                    "From a phone, dashcam, robot or screen recorder",
                    "Imagine what happens next",
                )
                self.timeline = widget("timeline", {})
                self.strip = widget("strip", {})
                self.examples = widget(
                    "tiles", {"heading": "Try an example", "tiles": tiles}, opens_on="ask-media"
                )
            with gr.Column(scale=1, min_width=320):
                with gr.Column(elem_classes="card"):
                    self._add_conversation()
                self._add_settings()
        self.settings: set[Any] = {
            self.model,
            self.think,
            self.fps,
            self.max_frames,
            self.max_tokens,
            self.temperature,
            self.source_fps,
            self.clip_tokens,
        }

    def options(self, values: dict[Any, Any]) -> AskOptions:
        def number(choice: gr.Dropdown) -> Any:
            return None if values[choice] in (_AUTO, None) else float(values[choice])

        return AskOptions(
            model=self._menu.allowed(values[self.model]),
            think=bool(values[self.think]),
            fps=number(self.fps) or DEFAULT_FPS,
            max_frames=number(self.max_frames),
            max_tokens=number(self.max_tokens),
            temperature=number(self.temperature),
            source_fps=number(self.source_fps),
            clip_tokens=number(self.clip_tokens),
        )

    def redraw(self, conversation: Conversation) -> dict[Any, Any]:
        return {
            self.transcript: conversation.view(),
            self.timeline: conversation.timeline(),
            self.ask: gr.update(visible=not conversation.busy),
            self.stop: gr.update(visible=conversation.busy),
        }

    @property
    def redrawn(self) -> list[Any]:
        return [self.transcript, self.timeline, self.ask, self.stop]

    def _add_conversation(self) -> None:
        self.card = empty_card()
        self.offer = offer_widget("ask-offer")
        self.transcript = widget("transcript", Conversation().view())
        tasks = [
            {"name": t.name, "title": t.title, "onOneFrame": t.on_one_frame} for t in TASKS.values()
        ]
        self.tasks = widget("tasks", tasks)
        with gr.Row(elem_classes="composer"):
            self.question = gr.Textbox(
                label="Question",
                placeholder="Ask about the clip…",
                container=False,
                max_lines=6,
                min_width=120,
                elem_id="question",
            )
            self.ask = gr.Button("Ask", variant="primary", scale=0, min_width=88)
            self.stop = gr.Button("Stop", scale=0, min_width=88, visible=False, elem_classes="stop")
        with gr.Row(elem_classes="under-composer"):
            self.think = gr.Checkbox(True, label="Think before answering", container=False)
            widget("exports", server_functions=[page_call(self._export)])
            self.clear = gr.Button("Clear", size="sm", scale=0, min_width=60, elem_classes="quiet")

    def _add_settings(self) -> None:
        with gr.Accordion("Model and settings", open=False, elem_classes="settings"):
            # Not the default's own name: a model that the user names is never replaced.
            automatic = [] if self._menu.initial else [("Best for this machine", "")]
            menu = self._menu
            automatic = [("The server's model", "")] if menu.served else automatic
            self.model = gr.Dropdown(
                [*automatic, *((reasoner_label(each), menu.name_of(each)) for each in menu.models)],
                value=("" if automatic else menu.initial) if menu.models else None,
                label="Model",
                visible=bool(self._menu.models),
                filterable=False,
            )
            with gr.Row():
                self.fps = _choice("Frames a second", (0.5, 1, 2, 4, 8, 16))
                self.max_frames = _choice("Most frames", (2, 4, 8, 16, 32, 64, 128, 256))
                self.max_tokens = _choice("Most tokens", (16, 64, 256, 1024, 4096, 8192))
                self.temperature = _choice("Temperature", (0, 0.3, 0.6, 0.8, 1))
            with gr.Row():
                self.clip_tokens = _choice("Detail", (256, 512, 1024, 2048, 4096))
                self.clip_tokens.info = "Tokens for the whole clip. More is sharper, and slower"
                rates = (1, 2, 5, 10, 12, 15, 20, 24, 25, 30, 40, 50, 60, 90, 120)
                self.source_fps = _choice("Source frame rate", rates)
                self.source_fps.info = "For a video with no timestamps, such as a .h264 file"


def _choice(label: str, numbers: tuple[float, ...]) -> gr.Dropdown:
    """Not a `gr.Number`, which shows 0 where the model's own setting applies."""
    return gr.Dropdown([_AUTO, *map(str, numbers)], label=label, filterable=False, min_width=120)
