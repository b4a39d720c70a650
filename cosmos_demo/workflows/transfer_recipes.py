"""The checks and the defaults of the transfer mode."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from cosmos_demo.catalog.controls import CONTROLS, LEVELS
from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_DENSE, NANO_NVFP4, Generator
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import FRAME_STEP
from cosmos_demo.workflows.checks import check_choice, check_range

if TYPE_CHECKING:
    from cosmos_demo.workflows.recipes import GenerateOptions

# Quality has NVIDIA's steps, as both have its shift and its longest chunk.
_STEPS = {"draft": 20, "quality": 50}
_SHIFT, _LONGEST_CHUNK = 10, 92
_HIGHEST_RATE = 30


def check_transfer_options(options: "GenerateOptions") -> None:
    if not options.controls:
        problem = "A transfer needs a control: what the new video is to keep of the old."
        raise UserError(problem, f"Choose from {', '.join(CONTROLS)}.")
    for name in options.controls:
        check_choice("A control", name or "", tuple(CONTROLS))
        if options.controls.count(name) > 1:
            raise UserError(f"The {name} control is given twice.", "Give it once.")
    check_range("The control guidance", options.control_guidance, 0, 20)
    for control in CONTROLS.values():
        if control.setting and (level := getattr(options, control.setting)) is not None:
            name = f"The {control.setting.replace('_', ' ')}"
            check_choice(name, level, LEVELS)
            if control.name not in options.controls:
                problem = f"{name} is for the {control.name} control."
                raise UserError(problem, "Add that control, or leave the setting out.")


def transfer_rate(options: "GenerateOptions", model: Generator, own: float | None) -> float:
    """The clip's `own` rate. Of a faster one than Cosmos3 knows, every second frame, or so on."""
    if options.fps or own is None or model.miniature:
        return options.fps or model.capabilities.fps
    return max(1, round(own / math.ceil(round(own) / _HIGHEST_RATE or 1)))


def with_transfer_defaults(options: "GenerateOptions", model: Generator) -> "GenerateOptions":
    capabilities = model.capabilities
    if capabilities.distilled:
        problem = f"{model.name} is distilled, and cannot follow a control."
        raise UserError(problem, f"Use {NANO_NVFP4.id} or {NANO_DENSE.id}.")
    preset = capabilities.video_presets[options.preset]
    frames = int(options.frames or preset.frames)
    # Chunks of one length, so that the last is not mostly filling.
    count = math.ceil((frames - 1) / min(_LONGEST_CHUNK, preset.tier.most_frames - 1))
    chunk = math.ceil((frames - 1) / count / FRAME_STEP) * FRAME_STEP
    names = tuple(name for name in CONTROLS if name in options.controls)
    # NVIDIA has no settings for several controls together, so they get the commonest.
    usual = CONTROLS[names[0] if len(names) == 1 else "edge"]
    wanted = options.control_guidance
    options = replace(
        options,
        frames=frames,
        chunk=options.chunk or chunk,
        controls=names,
        control_guidance=float(usual.control_guidance if wanted is None else wanted),
        system_prompt=True,
    )
    if model.miniature:
        return options
    return replace(
        options,
        steps=options.steps or _STEPS[options.preset],
        guidance=options.guidance or usual.guidance,
        shift=options.shift or _SHIFT,
    )


def transfer_warnings(model: Generator) -> list[str]:
    if model.miniature:
        return [f"{model.name} was never trained on controls, so its video does not follow them."]
    if model.capabilities.tiers == EDGE_DENSE.capabilities.tiers:
        return [f"NVIDIA offers transfer for Nano and Super, so {model.name} may ignore a control."]
    return []
