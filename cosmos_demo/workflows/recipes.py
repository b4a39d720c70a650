"""Turn a user's options into a recipe. Impossible values are refused, never rounded."""

import math
import re
import secrets
from dataclasses import dataclass, replace
from typing import TypeVar

from cosmos_demo.catalog.generators import PRESETS, Generator, Preset, Size, Tier
from cosmos_demo.catalog.modes import MODES, Mode, mode_named
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.recipe import FRAME_STEP, RECIPE_VERSION, SIZE_STEP, Recipe, parse_structured
from cosmos_demo.workflows.action_recipes import (
    action_warnings,
    check_action_frames,
    check_action_options,
    tier_for,
    with_action_defaults,
)
from cosmos_demo.workflows.checks import check_length, check_range, well_formed
from cosmos_demo.workflows.json_prompts import fitted_prompt, refuse_a_job_file
from cosmos_demo.workflows.transfer_recipes import (
    check_transfer_options,
    transfer_warnings,
    with_transfer_defaults,
)

# torch's random generator on the CPU uses only the lowest 32 bits of a seed.
SEEDS = 2**32
_MOST_STEPS = 200
_TRANSFER_SETTINGS = ("controls", "control_guidance", "edge_threshold", "blur_strength")

Value = TypeVar("Value")


@dataclass(frozen=True)
class GenerateOptions:
    """None leaves a setting to the preset."""

    prompt: str
    mode: str
    preset: str = "draft"
    aspect: str | None = None
    size: Size | None = None
    frames: int | None = None
    fps: float | None = None
    steps: int | None = None
    guidance: float | None = None
    shift: float | None = None
    seed: int | None = None
    negative_prompt: str | None = None
    sound: bool = False
    approximate: bool = False
    # Off, as in NVIDIA's own framework. It differs only when a stored result is repeated.
    system_prompt: bool | None = False
    tensor_cores: str | None = None
    # Lower only when a stored result is repeated.
    recipe_version: int = RECIPE_VERSION
    # As in `Recipe`.
    chunk: int | None = None
    domain: str | None = None
    view: str | None = None
    tier: int | None = None
    controls: tuple[str, ...] = ()
    control_guidance: float | None = None
    edge_threshold: str | None = None
    blur_strength: str | None = None

    def __post_init__(self) -> None:
        mode = mode_named(self.mode)
        # First, since someone who forgot to choose an action mode has no prompt either.
        self._refuse_other_modes_settings(mode)
        if not (self.prompt.strip() or mode.action):
            raise UserError("The prompt is empty.", "Describe what you would like to see.")
        check_length("The prompt", self.prompt)
        check_length("The negative prompt", self.negative_prompt or "")
        if self.recipe_version > RECIPE_VERSION:
            problem = "That result was made by a newer version of the app."
            raise UserError(problem, "Update the app to repeat it.")
        if self.recipe_version > 1:
            refuse_a_job_file(self.prompt)
        parse_structured(self.prompt)
        if self.tensor_cores not in (None, *TENSOR_CORES):
            problem = f"There are no {str(self.tensor_cores)[:40]!r} tensor cores."
            raise UserError(problem, f"Choose {' or '.join(TENSOR_CORES)}.")
        if self.preset not in PRESETS:
            problem = f"There is no preset called {self.preset[:40]!r}."
            raise UserError(problem, f"Choose {' or '.join(PRESETS)}.")
        check_range("The number of frames", self.frames, 1, 100_000, whole=True)
        check_range("The frame rate", self.fps, 1, 60)
        check_range("The number of steps", self.steps, 1, _MOST_STEPS, whole=True)
        # Under 1 the model would follow the negative prompt, which is not screened.
        check_range("The guidance", self.guidance, 1, 20)
        check_range("The shift", self.shift, 1, 30)
        check_range("The seed", self.seed, 0, SEEDS - 1, whole=True)
        if self.frames is not None and self.video != (self.frames > 1):
            if self.video:
                raise UserError("A video cannot have just 1 frame.", "Ask for an image instead.")
            problem = f"An image cannot have {self.frames:g} frames."
            raise UserError(problem, "Ask for a video instead.")
        if self.sound and not self.video:
            raise UserError("An image has no sound.", "Ask for a video, or turn sound off.")
        self._check_modes_own(mode)

    def _refuse_other_modes_settings(self, mode: Mode) -> None:
        for names, applies, modes in (
            (("domain", "view", "tier"), mode.action, "an action: forward, inverse or policy"),
            (_TRANSFER_SETTINGS, mode.controlled, "a transfer, with a control"),
            (("chunk",), mode.chunked, "an action or a transfer"),
        ):
            for name in () if applies else names:
                if getattr(self, name) not in (None, ()):
                    problem = f"The {mode.name} mode takes no {name.replace('_', ' ')}."
                    raise UserError(problem, f"Leave that out, or choose {modes}.")

    def _check_modes_own(self, mode: Mode) -> None:
        check_range("The chunk", self.chunk, FRAME_STEP, 1000, whole=True)
        if self.chunk and (over := self.chunk % FRAME_STEP):
            raise UserError(
                f"A chunk of {self.chunk:g} is impossible: frames come {FRAME_STEP} at a time.",
                f"Ask for {self.chunk - over:g} or {self.chunk - over + FRAME_STEP:g}.",
            )
        if self.sound and mode.chunked:
            raise UserError(f"The {mode.name} mode makes no sound.", "Turn sound off.")
        if mode.action:
            check_action_options(self)
        if mode.controlled:
            check_transfer_options(self)

    @property
    def video(self) -> bool:
        return MODES[self.mode].video

    @staticmethod
    def repeating(recipe: Recipe) -> "GenerateOptions":
        settings = vars(recipe).copy()
        size = (settings.pop("width"), settings.pop("height"))
        return GenerateOptions(size=size, **settings)


def parse_size(text: str) -> Size:
    sides = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX×*]\s*([0-9]{1,6})\s*", text)
    if sides is None:
        raise UserError(
            f"{text[:40]!r} is not a size.", "Give the width and height, as in 832x480."
        )
    return int(sides[1]), int(sides[2])


def frame_rate(options: GenerateOptions, model: Generator) -> float:
    return options.fps or model.capabilities.fps


def make_recipe(
    options: GenerateOptions, model: Generator, start_size: Size | None = None
) -> Recipe:
    capabilities, mode = model.capabilities, MODES[options.mode]
    if mode.action:
        options = with_action_defaults(options, model, start_size)
    if capabilities.modes and mode.name not in capabilities.modes:
        problem = f"{model.name} was not tuned for the {mode.name} mode."
        raise UserError(problem, f"Use {' or '.join(capabilities.modes)}, or choose another model.")
    if mode.controlled:
        options = with_transfer_defaults(options, model)
    has_start = mode.start_frames > 0 and not mode.action
    preset = capabilities.preset(options.preset, video=options.video, has_start=has_start)
    width, height = options.size or _size_in(preset.tier, options.aspect, start_size, model)
    negative = capabilities.video_negative if options.video else ""
    recipe = Recipe(
        mode=options.mode,
        prompt=well_formed(options.prompt).strip(),
        negative_prompt=well_formed(_given(options.negative_prompt, negative)).strip(),
        width=width,
        height=height,
        frames=int(options.frames or preset.frames),
        fps=frame_rate(options, model),
        steps=int(options.steps or preset.steps),
        guidance=options.guidance or preset.guidance,
        shift=options.shift or preset.shift,
        seed=int(_given(options.seed, secrets.randbelow(SEEDS))),
        sound=options.sound,
        approximate=options.approximate,
        # A miniature was trained with its checkpoint's setting.
        system_prompt=None if model.miniature else options.system_prompt,
        tensor_cores=options.tensor_cores,
        recipe_version=options.recipe_version,
        chunk=options.chunk and int(options.chunk),
        domain=options.domain,
        view=options.view,
        tier=options.tier and int(options.tier),
        **{name: getattr(options, name) for name in _TRANSFER_SETTINGS},
    )
    _check_size(recipe, model)
    _check_frames(recipe, model)
    if mode.action:
        check_action_frames(recipe, model)
        recipe = replace(recipe, tier=tier_for(recipe, model))
    if recipe.sound and not model.sound:
        raise UserError(f"{model.name} makes no sound.", "Turn sound off, or choose another model.")
    if recipe.recipe_version > 1 and capabilities.distilled:
        _check_distilled(recipe, preset, model)
    # A miniature was trained on plain prompts alone.
    if recipe.recipe_version > 1 and not model.miniature:
        recipe = replace(recipe, prompt=well_formed(fitted_prompt(recipe)))
        check_length("With the job's size and length, the JSON prompt", recipe.prompt)
    return recipe


def recipe_warnings(recipe: Recipe, model: Generator) -> list[str]:
    """One warning for each setting that works, but that the model was not trained on."""
    capabilities, size, found = model.capabilities, (recipe.width, recipe.height), []
    mode = MODES[recipe.mode]
    if mode.action:
        return action_warnings(recipe, model)
    if size not in capabilities.sizes:
        found.append(f"{model.name} was not trained at {shown_size(size)}, so expect less of it.")
    if mode.controlled:
        found += transfer_warnings(model)
    if 1 < recipe.chunk_frames < capabilities.lengths[0]:
        found.append(f"{model.name} is meant for {capabilities.lengths[0]} frames or more.")
    if recipe.frames > 1 and recipe.fps not in capabilities.frame_rates:
        rates = ", ".join(map(str, capabilities.frame_rates))
        found.append(f"{model.name} was trained at {rates} frames a second, not {recipe.fps:g}.")
    stated = (parse_structured(recipe.prompt) or {}).get("resolution")
    if isinstance(stated, dict) and (stated.get("W"), stated.get("H")) != size:
        found.append(
            f"The resolution in the JSON prompt is not the {shown_size(size)} that was made."
        )
    if capabilities.distilled and recipe.recipe_version == 1:
        found.append(
            f"This repeats a result for which {model.name} was sampled with the wrong scheduler. "
            "Generate a new one to use its own."
        )
    return found


def _given(value: Value | None, default: Value) -> Value:
    return default if value is None else value


def _size_in(tier: Tier, aspect: str | None, start_size: Size | None, model: Generator) -> Size:
    if aspect is None:
        if start_size is None:
            return next(iter(tier.sizes.values()))
        wanted = start_size[0] / start_size[1]
        return min(tier.sizes.values(), key=lambda size: abs(math.log(size[0] / size[1] / wanted)))
    if aspect not in tier.sizes:
        problem = f"{model.name} has no size with the aspect ratio {aspect[:40]!r}."
        raise UserError(problem, f"Choose from {', '.join(tier.sizes)}.")
    return tier.sizes[aspect]


def _check_size(recipe: Recipe, model: Generator) -> None:
    size, capabilities = (recipe.width, recipe.height), model.capabilities
    if math.prod(size) > capabilities.most_pixels:
        largest = ", ".join(map(shown_size, capabilities.tiers[-1].sizes.values()))
        raise UserError(f"{shown_size(size)} is too large for {model.name}.", f"Try {largest}.")
    if any(side < SIZE_STEP or side % SIZE_STEP for side in size):
        width, height = (max(1, side // SIZE_STEP) * SIZE_STEP for side in size)
        raise UserError(
            f"{shown_size(size)} is impossible: both sides must be multiples of {SIZE_STEP}.",
            f"Try {shown_size((width, height))}.",
        )


def _check_frames(recipe: Recipe, model: Generator) -> None:
    frames, size = recipe.chunk_frames, (recipe.width, recipe.height)
    tiers = model.capabilities.tiers
    roomy = (tier for tier in tiers if max(map(math.prod, tier.sizes.values())) >= math.prod(size))
    most = next(roomy, tiers[-1]).most_frames
    mode = MODES[recipe.mode]
    fewest = max(1, mode.start_frames) + FRAME_STEP if mode.video else 1
    if frames > most:
        problem = f"{model.name} cannot make {frames:,} frames at {shown_size(size)}."
        limit = f"a chunk of at most {most - 1}" if recipe.chunk else f"at most {most}"
        raise UserError(problem, f"Ask for {limit if most > 1 else 'a smaller size, or an image'}.")
    if frames % FRAME_STEP != 1:
        below = frames - (frames - 1) % FRAME_STEP
        near = sorted({max(fewest, count) for count in (below, below + FRAME_STEP)})
        raise UserError(
            f"{frames} frames are impossible: after the first, they come {FRAME_STEP} at a time.",
            f"Ask for {' or '.join(map(str, near))}.",
        )
    if frames < fewest:
        problem = f"Those {frames} frames would only repeat the end of the clip."
        raise UserError(problem, f"Ask for {fewest} or more.")


def _check_distilled(recipe: Recipe, preset: Preset, model: Generator) -> None:
    unfit = {
        f"{recipe.steps} steps": recipe.steps != preset.steps,
        "guidance": recipe.guidance != preset.guidance,
        "a shift": recipe.shift != preset.shift,
        "a negative prompt": recipe.negative_prompt,
        "sound": recipe.sound,
        "approximate steps": recipe.approximate,
    }
    if asked := [name for name, given in unfit.items() if given]:
        raise UserError(
            f"{model.name} is distilled to {preset.steps} fixed steps, and cannot take "
            f"{' or '.join(asked)}.",
            "Leave that out, or choose another model.",
        )


def shown_size(size: Size) -> str:
    return f"{size[0]}×{size[1]}"
