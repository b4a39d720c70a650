"""The Ask tab's components, laid out."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from cosmos_demo.answers.schema import parse_schema
from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.examples import Example
from cosmos_demo.ui.ask.models import ReasonerMenu, model_choices
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.media_panel import media_panel_widget
from cosmos_demo.ui.models import empty_card
from cosmos_demo.ui.offer import offer_widget
from cosmos_demo.ui.theme import widget
from cosmos_demo.workflows.ask import DEFAULT_FPS, AskOptions

Updates = dict[Any, Any]
_AUTO = "Auto"
_SCHEMA_EXAMPLE = '{"type": "object", "properties": {"safe": {"type": "boolean"}}}'


class Controls:
    def __init__(
        self, menu: ReasonerMenu, examples: dict[str, Example], calls: list[Callable[..., Any]]
    ) -> None:
        self._menu = menu
        tiles = [
            {"name": each.name, "title": each.title, "src": picture_uri(each.poster.read_bytes())}
            for each in examples.values()
        ]
        with gr.Row(elem_classes=["workspace", "ask-tab"]):
            with gr.Column(scale=1, min_width=320):
                self.media_panel = media_panel_widget(
                    "ask-media",
                    "Drop a video or picture here",
                    "From a phone, dashcam, robot or screen recorder",
                    "Imagine what happens next",
                    takes_views=True,
                )
                self.timeline = widget("timeline", {})
                self.strip = widget("strip", {})
                self.examples = widget(
                    "tiles",
                    {"heading": "Try an example", "tiles": tiles},
                    opens_on="ask-media",
                    elem_id="ask-examples",
                )
            with gr.Column(scale=1, min_width=320):
                with gr.Column(elem_classes="card"):
                    self._add_conversation(calls)
                self._add_settings()
        # By the names under which a conversation stores them.
        self._named: dict[str, Any] = {
            "model": self.model,
            "think": self.think,
            "fps": self.fps,
            "max_frames": self.max_frames,
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "source_fps": self.source_fps,
            "clip_tokens": self.clip_tokens,
            "system": self.system,
            "schema": self.schema,
        }
        # Gradio hands over a set of inputs as a dict. Outputs need the same order in every run.
        self.form = list(self._named.values())
        self.settings = set(self.form)
        self.about_the_clip = [self.media_panel, self.timeline, self.strip, self.transcript]

    def options(self, values: Updates, *, with_schema: bool = False) -> AskOptions:
        """A schema that is half typed must not keep a clip from opening."""

        def number(choice: gr.Dropdown) -> Any:
            return None if values[choice] in (_AUTO, None) else float(values[choice])

        schema = (values[self.schema] or "").strip() if with_schema else ""
        return AskOptions(
            model=self._menu.allowed(values[self.model]),
            think=bool(values[self.think]),
            fps=number(self.fps) or DEFAULT_FPS,
            max_frames=number(self.max_frames),
            max_tokens=number(self.max_tokens),
            temperature=number(self.temperature),
            source_fps=number(self.source_fps),
            clip_tokens=number(self.clip_tokens),
            system=(values[self.system] or "").strip() or None,
            schema=parse_schema(schema) if schema else None,
        )

    def stored(self, values: Updates) -> dict[str, Any]:
        return {name: values[control] for name, control in self._named.items()}

    def restored(self, stored: dict[str, Any]) -> Updates:
        """Leaves out a choice that this run of the app does not offer."""
        given = {control: stored[name] for name, control in self._named.items() if name in stored}
        return {
            control: value
            for control, value in given.items()
            if not isinstance(control, gr.Dropdown) or any(value == v for _, v in control.choices)
        }

    def _add_conversation(self, calls: list[Callable[..., Any]]) -> None:
        self.card = empty_card()
        self.offer = offer_widget("ask-offer")
        self.compare = widget("compare", {}, also=("tab_storage",))
        tasks = [
            {"name": t.name, "title": t.title, "onOneFrame": t.on_one_frame} for t in TASKS.values()
        ]
        self.transcript = widget(
            "transcript",
            {},
            also=("tab_storage", "feed", "composer", "recent", "conversation"),
            elem_id="ask-conversation",
            server_functions=calls,
            tasks=tasks,
        )
        with gr.Row(elem_classes="under-composer"):
            self.think = gr.Checkbox(True, label="Think before answering", container=False)
            widget("tools")

    def _add_settings(self) -> None:
        with gr.Accordion("Model and settings", open=False, elem_classes="settings"):
            menu, choices = self._menu, model_choices(self._menu)
            first = "" if menu.served else menu.initial or ""
            self.model = gr.Dropdown(
                choices,
                value=first if choices else None,
                label="Model",
                visible=bool(choices),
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
            self.system = gr.Textbox(
                label="System prompt",
                info="Leave it empty for the model's own",
                placeholder="You are a warehouse safety inspector.",
                lines=2,
                max_lines=8,
            )
            self.schema = gr.Textbox(
                label="JSON Schema",
                info="Every answer is then JSON of this shape",
                placeholder=_SCHEMA_EXAMPLE,
                lines=2,
                max_lines=12,
                elem_id="schema",
            )


def _choice(label: str, numbers: tuple[float, ...]) -> gr.Dropdown:
    """Not a `gr.Number`, which shows 0 where the model's own setting applies."""
    return gr.Dropdown([_AUTO, *map(str, numbers)], label=label, filterable=False, min_width=120)
