"""The Generate tab's components, laid out."""

from typing import Any

import gradio as gr

from cosmos_demo.catalog.generators import PRESETS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.ui.generate.models import GeneratorMenu, generator_label
from cosmos_demo.ui.media_panel import media_panel_widget
from cosmos_demo.ui.models import empty_card
from cosmos_demo.ui.offer import offer_widget
from cosmos_demo.ui.theme import widget

AUTO, NO_NEGATIVE = "Auto", "none"
MEDIA_PANEL_ID = "generate-media"


class Controls:
    def __init__(self, menu: GeneratorMenu, most_takes: int) -> None:
        self.has_a_menu, self._most_takes = bool(menu.models), most_takes
        with gr.Row(elem_classes=["workspace", "generate-tab"]):
            with gr.Column(scale=1, min_width=320):
                with gr.Column(elem_classes="card"):
                    self.card = empty_card()
                    self.offer = offer_widget("generate-offer")
                    with gr.Column(elem_classes="prompt-form"):
                        self._add_prompt_form()
                self.ideas = widget("tiles", {}, elem_id="ideas")
                self._add_settings(menu)
            with gr.Column(scale=1, min_width=320):
                self.result_panel = widget("result_panel", {})
                self.ranking = widget("ranking", {})
                self.gallery = widget("tiles", {}, elem_id="gallery")
        self.numbers = [self.steps, self.guidance, self.shift]
        self.sizing: list[Any] = [
            self.mode,
            self.preset,
            self.aspect,
            self.length,
            self.size,
            self.fps,
        ]
        self.settings = {
            *self.sizing,
            *self.numbers,
            self.takes,
            *(self.model, self.prompt, self.seed, self.negative, self.sound, self.approximate),
        }

    def buttons(self, busy: bool) -> dict[Any, Any]:
        return {self.generate: gr.update(visible=not busy), self.stop: gr.update(visible=busy)}

    @property
    def redrawn(self) -> list[Any]:
        return [self.result_panel, self.ranking, self.gallery, self.generate, self.stop, self.undo]

    def _add_prompt_form(self) -> None:
        modes = [(mode.title, mode.name) for mode in MODES.values() if mode.title]
        self.mode = _segments("What to make", modes, "video", elem_id="mode")
        self.media_panel = media_panel_widget(
            MEDIA_PANEL_ID,
            "Drop a picture or a clip",
            "A picture is animated, and a clip continued",
        )
        self.prompt = gr.Textbox(
            label="Prompt",
            placeholder="Describe what you would like to see…",
            container=False,
            lines=3,
            max_lines=12,
            elem_id="prompt",
        )
        with gr.Row(elem_classes="under-prompt"):
            self.expand = _link("Expand my prompt")
            self.undo = _link("Back to my words", visible=False)
        self.words = gr.HTML(apply_default_css=False, js_on_load=None, elem_id="words")
        with gr.Row():
            self.aspect = _menu("Aspect ratio")
            self.length = _menu("Length", elem_id="length")
            self.seed = _field("Seed", "Random")
            counts = [count for count in (2, 3, 4, 8) if count <= self._most_takes]
            takes = [("One", 1), *((f"Best of {count}", count) for count in counts)]
            self.takes = gr.Dropdown(takes, value=1, label="Takes", filterable=False, min_width=110)
        with gr.Row(elem_classes="launch"):
            presets = [(name.capitalize(), name) for name in PRESETS]
            self.preset = _segments("Preset", presets, PRESETS[0], scale=0, min_width=170)
            self.summary = gr.HTML(
                apply_default_css=False, js_on_load=None, elem_id="settings-summary"
            )
            self.generate = gr.Button("Generate", variant="primary", scale=0, min_width=120)
            self.stop = gr.Button(
                "Stop", scale=0, min_width=120, visible=False, elem_classes="stop"
            )

    def _add_settings(self, menu: GeneratorMenu) -> None:
        with gr.Accordion("Model and settings", open=False, elem_classes="settings"):
            choices = [(generator_label(model), model.id) for model in menu.models]
            self.model = gr.Dropdown(
                choices,
                value=menu.initial if choices else None,
                label="Model",
                filterable=False,
                visible=bool(choices),
            )
            with gr.Row():
                self.size = _menu("Size", allow_custom_value=True)
                self.fps = _menu("Frames a second", allow_custom_value=True)
            with gr.Row():
                self.steps = _field("Steps")
                self.guidance = _field("Guidance")
                self.shift = _field("Shift")
            self.negative = gr.Textbox(
                label="Negative prompt",
                placeholder=f"The model’s usual one. Type “{NO_NEGATIVE}” for none.",
                max_lines=4,
            )
            self.sound = gr.Checkbox(label="With sound", visible=False)
            self.approximate = gr.Checkbox(label="Faster, approximate (SeaCache)")


def _segments(label: str, choices: list[tuple[str, str]], value: str, **options: Any) -> gr.Radio:
    return gr.Radio(
        choices, value=value, label=label, container=False, elem_classes="segments", **options
    )


def _menu(label: str, *, allow_custom_value: bool = False, **options: Any) -> gr.Dropdown:
    return gr.Dropdown(
        [AUTO],
        label=label,
        min_width=90,
        filterable=allow_custom_value,
        allow_custom_value=allow_custom_value,
        **options,
    )


def _field(label: str, placeholder: str = AUTO) -> gr.Textbox:
    """Not a `gr.Number`, which shows 0 where the preset applies."""
    return gr.Textbox(label=label, placeholder=placeholder, max_lines=1, min_width=90)


def _link(label: str, **options: Any) -> gr.Button:
    return gr.Button(label, size="sm", scale=0, min_width=130, elem_classes="link", **options)
