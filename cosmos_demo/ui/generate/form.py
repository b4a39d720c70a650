"""The form of `static/generate_form.js`: from its fields to options, and from a recipe back."""

from collections.abc import Mapping
from typing import Any

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.generators import PRESETS, Generator
from cosmos_demo.catalog.modes import MODES, mode_named
from cosmos_demo.engines.zerogpu.duration import (
    ANONYMOUS_QUOTA_SECONDS,
    QUOTA_FACTOR,
    seconds_to_make,
)
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import Recipe
from cosmos_demo.settings import on_zerogpu
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.generate.restyle import FOLLOWS, RESTYLE
from cosmos_demo.units import count_of, format_duration
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.real_generator import cpu_seconds
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe, parse_size, shown_size

_NO_NEGATIVE = "none"
# In a menu of models, the one that a server runs.
SERVED = "served"


class Form:
    """The fields that a page sent, by name. An empty one is left to the preset."""

    def __init__(self, message: Message) -> None:
        fields = message.get("fields")
        self._fields: Mapping[str, Any] = fields if isinstance(fields, dict) else {}
        self.prompt = str(self._fields.get("prompt") or "")

    def text(self, name: str) -> str | None:
        return str(self._fields.get(name) or "").strip() or None

    def model(self, field: str = "model") -> str | None:
        """A name for a `ModelMenu`."""
        return None if self.text(field) == SERVED else self.text(field)

    def number(self, name: str, label: str) -> Any:
        value = self.text(name)
        try:
            return value and (int(value) if value.isdecimal() else float(value))
        except ValueError:
            problem = f"{label} cannot be {str(value)[:40]!r}."
            raise UserError(problem, "Give a number, or leave it empty.") from None

    def options(self, prompt: str | None = None) -> GenerateOptions:
        mode = mode_named(self.text("mode") or "")
        size, negative = self.text("size"), self.text("negative")
        return GenerateOptions(
            prompt=prompt or self.prompt,
            mode=mode.name,
            preset=self.text("preset") or PRESETS[0],
            aspect=self.text("aspect"),
            size=parse_size(size) if size else None,
            frames=self.number("frames", "Length") if mode.video else None,
            fps=self.number("fps", "Frames a second"),
            steps=self.number("steps", "Steps"),
            guidance=self.number("guidance", "Guidance"),
            shift=self.number("shift", "Shift"),
            seed=self.number("seed", "Seed"),
            negative_prompt="" if negative == _NO_NEGATIVE else negative,
            sound=mode.video and not mode.controlled and bool(self.text("sound")),
            approximate=bool(self.text("approximate")),
            tensor_cores=self.text("tensor_cores"),
            **(self._restyling() if mode.controlled else {}),
        )

    def _restyling(self) -> dict[str, Any]:
        """The form shows a control's level only while that control is chosen."""
        controls = tuple((self.text("follow") or next(iter(FOLLOWS))).split(","))
        levels = (each.setting for each in CONTROLS.values() if each.name in controls)
        return {
            "controls": controls,
            "control_guidance": self.number("control_guidance", "Control guidance"),
            **{setting: self.text(setting) for setting in levels if setting},
        }


def takes_a_file(mode: str) -> bool:
    return bool(MODES[mode].start_frames or MODES[mode].whole_clip)


def button_title(mode: str) -> str:
    """Empty for a mode that has no button of its own."""
    return "Restyle" if mode == RESTYLE else MODES[mode].title


def fits_form(recipe: Recipe) -> bool:
    """A program can ask for more than the form can: actions, or controls in files of their own."""
    if recipe.controls:
        computed = (CONTROLS[name].setting for name in recipe.controls)
        has_levels = all(getattr(recipe, setting) for setting in computed if setting)
        return ",".join(recipe.controls) in FOLLOWS and has_levels
    return bool(button_title(mode_choice(recipe.mode)))


def summary(
    workflow: GenerateWorkflow, options: GenerateOptions, models: list[Generator], takes: int
) -> str:
    """What the first of `models` would make, and what all of the work would cost."""
    recipes = [make_recipe(options, model) for model in models]
    recipe = recipes[0]
    shaped_by_file = takes_a_file(options.mode) and not (options.size or options.aspect)
    parts = [] if shaped_by_file else [shown_size((recipe.width, recipe.height))]
    parts += [f"{recipe.frames / recipe.fps:.1f} s long"] if options.video else []
    parts.append(count_of(recipe.steps, "step"))
    times = (cpu_seconds(workflow, *each) for each in zip(models, recipes, strict=True))
    if seconds := takes * sum(filter(None, times)):
        parts.append(f"about {format_duration(seconds)}")
    if on_zerogpu():
        quota = takes * sum(map(seconds_to_make, recipes)) * QUOTA_FACTOR
        sign_in = ", so sign in" * (quota > ANONYMOUS_QUOTA_SECONDS)
        parts.append(f"needs {quota:.0f} s of quota{sign_in}")
    return " · ".join(parts)


def mode_choice(mode: str) -> str:
    """The button for `mode`. One that animates a picture shares that of the mode for clips."""
    return next((each.name for each in MODES.values() if each.for_a_picture == mode), mode)


def fields_for(model: Generator, recipe: Recipe) -> dict[str, str | bool]:
    """Only what differs from a preset is spelled out, so that the presets go on working."""
    capabilities, video, size = model.capabilities, recipe.frames > 1, (recipe.width, recipe.height)
    has_start = MODES[recipe.mode].start_frames > 0
    presets = {
        name: capabilities.preset(name, video=video, has_start=has_start) for name in PRESETS
    }
    name = next((name for name in PRESETS if presets[name].steps == recipe.steps), PRESETS[0])
    preset = presets[name]
    aspect = next((aspect for aspect, each in preset.tier.sizes.items() if each == size), "")
    is_usual = recipe.negative_prompt == (capabilities.video_negative if video else "")
    numbers: dict[str, tuple[float, float | None]] = {
        "frames": (recipe.frames, preset.frames),
        "fps": (recipe.fps, capabilities.fps),
        "steps": (recipe.steps, preset.steps),
        "guidance": (recipe.guidance, preset.guidance),
        "shift": (recipe.shift, preset.shift),
    }
    restyling: dict[str, str] = {}
    if recipe.controls:
        # A restyled clip's defaults follow the clip and its controls, and not the preset.
        numbers = {field: (value, None) for field, (value, _) in numbers.items()}
        restyling = {
            "follow": ",".join(recipe.controls),
            "control_guidance": f"{recipe.control_guidance:g}",
            "edge_threshold": recipe.edge_threshold or "",
            "blur_strength": recipe.blur_strength or "",
        }
    return {
        **restyling,
        "mode": mode_choice(recipe.mode),
        "preset": name,
        "seed": str(recipe.seed),
        "negative": "" if is_usual else recipe.negative_prompt or _NO_NEGATIVE,
        "aspect": aspect,
        "size": "" if aspect else shown_size(size),
        "sound": recipe.sound,
        "approximate": recipe.approximate,
        "tensor_cores": recipe.tensor_cores or "",
        **{
            field: "" if value == usual else str(value).removesuffix(".0")
            for field, (value, usual) in numbers.items()
        },
    }
