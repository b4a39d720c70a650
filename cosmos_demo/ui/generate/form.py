"""The Generate tab's settings: from its controls to options, and from a recipe back to them."""

from typing import Any

import gradio as gr

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.generators import PRESETS, Generator
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import Recipe
from cosmos_demo.ui.generate.controls import AUTO, NO_NEGATIVE, Controls
from cosmos_demo.ui.generate.models import idea_tiles, word_list
from cosmos_demo.workflows.recipes import GenerateOptions, parse_size, shown_size

Updates = dict[Any, Any]


def read_options(controls: Controls, values: Updates, prompt: str | None = None) -> GenerateOptions:
    def text(control: Any) -> str | None:
        value = str(values[control] or "").strip()
        return None if value in ("", AUTO) else value

    def number(control: Any) -> Any:
        value = text(control)
        try:
            return value and (int(value) if value.isdecimal() else float(value))
        except ValueError:
            problem = f"{control.label} cannot be {str(value)[:40]!r}."
            raise UserError(problem, "Give a number, or leave it empty.") from None

    video = MODES[values[controls.mode]].video
    size, negative = text(controls.size), text(controls.negative)
    return GenerateOptions(
        prompt=prompt or values[controls.prompt] or "",
        mode=values[controls.mode],
        preset=values[controls.preset],
        aspect=text(controls.aspect),
        size=parse_size(size) if size else None,
        frames=number(controls.length) if video else None,
        fps=number(controls.fps),
        steps=number(controls.steps),
        guidance=number(controls.guidance),
        shift=number(controls.shift),
        seed=number(controls.seed),
        negative_prompt="" if negative == NO_NEGATIVE else negative,
        sound=video and bool(values[controls.sound]),
        approximate=bool(values[controls.approximate]),
    )


def form_for(controls: Controls, model: Generator, recipe: Recipe | None = None) -> Updates:
    """What `model` supports, set as in `recipe`, or else left to the preset."""
    capabilities = model.capabilities
    chosen = _settings_of(controls, model, recipe) if recipe else {}
    fps = recipe.fps if recipe else capabilities.fps
    lengths = sorted(
        {*capabilities.lengths, int(chosen.get(controls.length, capabilities.lengths[0]))}
    )
    menus: dict[Any, list[Any]] = {
        controls.aspect: list(capabilities.tiers[0].sizes),
        controls.length: [(f"{count / fps:.1f} s", str(count)) for count in lengths],
        controls.size: list(map(shown_size, capabilities.sizes)),
        controls.fps: list(map(str, capabilities.frame_rates)),
    }
    return {
        **dict.fromkeys([controls.steps, controls.guidance, controls.shift], ""),
        **chosen,
        **{
            menu: gr.update(choices=[AUTO, *choices], value=chosen.get(menu, AUTO))
            for menu, choices in menus.items()
        },
        controls.model: model.id if controls.has_a_menu else None,
        controls.approximate: gr.update(
            visible=traits_for(model).skips_steps, value=bool(recipe and recipe.approximate)
        ),
        controls.sound: gr.update(visible=model.sound, value=bool(recipe and recipe.sound)),
        controls.words: word_list(model),
        controls.ideas: idea_tiles(model),
    }


def mode_choice(mode: str) -> str:
    """The button for `mode`. One that animates a picture shares that of the mode for clips."""
    return next((each.name for each in MODES.values() if each.for_a_picture == mode), mode)


def _settings_of(controls: Controls, model: Generator, recipe: Recipe) -> Updates:
    """Only what differs from a preset is spelled out, so that the presets go on working."""
    capabilities, video, size = model.capabilities, recipe.frames > 1, (recipe.width, recipe.height)
    presets = {name: capabilities.preset(name, video=video) for name in PRESETS}
    name = next((name for name in PRESETS if presets[name].steps == recipe.steps), PRESETS[0])
    preset = presets[name]
    settings: Updates = {
        controls.mode: mode_choice(recipe.mode),
        controls.prompt: recipe.prompt,
        controls.preset: name,
        controls.seed: str(recipe.seed),
        controls.negative: recipe.negative_prompt or NO_NEGATIVE,
    }
    if recipe.negative_prompt == (capabilities.video_negative if video else ""):
        settings[controls.negative] = ""
    if aspects := [aspect for aspect, each in preset.tier.sizes.items() if each == size]:
        settings[controls.aspect] = aspects[0]
    else:
        settings[controls.size] = shown_size(size)
    for control, value, usual in (
        (controls.length, recipe.frames, preset.frames),
        (controls.fps, recipe.fps, capabilities.fps),
        (controls.steps, recipe.steps, preset.steps),
        (controls.guidance, recipe.guidance, preset.guidance),
        (controls.shift, recipe.shift, preset.shift),
    ):
        if value != usual:
            settings[control] = str(value).removesuffix(".0")
    return settings
