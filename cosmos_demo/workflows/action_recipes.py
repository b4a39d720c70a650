"""The checks and the defaults of the three action modes."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from cosmos_demo.catalog.actions import (
    CANVASES,
    DOMAINS,
    VIEWS,
    WITH_HEADS,
    Domain,
    canvas_for,
    domain_named,
)
from cosmos_demo.catalog.generators import GENERATORS, Generator, Size
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import FRAME_STEP, SIZE_STEP, Recipe, parse_structured
from cosmos_demo.units import count_of
from cosmos_demo.workflows.checks import check_choice

if TYPE_CHECKING:
    from cosmos_demo.workflows.recipes import GenerateOptions

# The tier and the steps of each preset. Quality has NVIDIA's, as both have its guidance and shift.
_PRESETS = {"draft": (256, 20), "quality": (480, 30)}
_GUIDANCE, _SHIFT = 1, 10


def check_action_options(options: "GenerateOptions") -> None:
    if options.domain is not None:
        domain_named(options.domain)
    check_choice("The view", options.view, VIEWS)
    check_choice("The tier", options.tier, tuple(CANVASES))
    if parse_structured(options.prompt) is not None:
        problem = f"The {options.mode} mode puts its prompt into JSON itself."
        raise UserError(problem, "Give one plain sentence.")
    if options.approximate:
        # SeaCache judges a step by the video alone, which may not change while the actions do.
        raise UserError(f"The {options.mode} mode cannot skip steps.", "Turn “approximate” off.")


def domain_for(model: Generator, name: str | None = None, preset: str = "draft") -> Domain:
    """With the chunk, the rate and the prompt that suit `model`."""
    capabilities = model.capabilities
    # NVIDIA distils only the making of images and video.
    if not model.actions or capabilities.distilled:
        small = (row.id for row in GENERATORS.values() if row.miniature and row.actions)
        others = ", or the miniature ".join([WITH_HEADS, *small])
        raise UserError(
            f"{model.name} has no action heads, so it can neither follow actions nor predict them.",
            f"Use a checkpoint that has them, such as {others}.",
        )
    known = capabilities.domains or tuple(DOMAINS)
    if name is None and len(known) > 1:
        problem = "Actions need a domain: the vehicle or the robot that makes them."
        raise UserError(problem, f"Choose from {', '.join(known)}.")
    domain = domain_named(known[0] if name is None else name)
    if domain.name not in known:
        problem = f"{model.name} knows only the actions of {', '.join(known)}."
        raise UserError(problem, f"For {domain.name}, use {WITH_HEADS}.")
    if not model.miniature:
        return domain
    chunk = capabilities.video_presets[preset].frames - 1
    prompt = next((idea.prompt for idea in capabilities.ideas), domain.prompt)
    return replace(domain, chunk=chunk, fps=capabilities.fps, prompt=prompt)


def action_rate(options: "GenerateOptions", model: Generator) -> float:
    domain = domain_for(model, options.domain, options.preset)
    if fps := options.fps or domain.fps:
        return fps
    raise UserError(
        f"An action is one frame's motion, and {domain.name} has no usual frame rate.",
        "Set the frame rate to that of its recordings.",
    )


def with_action_defaults(
    options: "GenerateOptions", model: Generator, start_size: Size | None
) -> "GenerateOptions":
    """What is left out follows the model's own preset, which only a miniature needs."""
    domain = domain_for(model, options.domain, options.preset)
    chunk = options.chunk or domain.chunk
    options = replace(
        options,
        prompt=options.prompt.strip() or domain.prompt,
        negative_prompt=options.negative_prompt or "",
        domain=domain.name,
        view=options.view or domain.view,
        chunk=chunk,
        frames=options.frames or chunk + 1,
        fps=action_rate(options, model),
    )
    if model.miniature:
        _check_for_a_miniature(options, model)
        return options
    tier, steps = _PRESETS[options.preset]
    size = options.size
    if size is None and options.aspect is None and start_size:
        size = _fitted(start_size, options.tier or tier)
    elif size is None:
        size = _canvas_with(options.aspect or "16:9", options.tier or tier)
    return replace(
        options,
        size=size,
        steps=options.steps or steps,
        guidance=options.guidance or _GUIDANCE,
        shift=options.shift or _SHIFT,
    )


def tier_for(recipe: Recipe, model: Generator) -> int:
    """The recipe's own, or else the lowest, on whose canvas its size fits."""
    size, least = (recipe.width, recipe.height), min(CANVASES)
    tier = recipe.tier or next((each for each in CANVASES if _fits(size, each)), max(CANVASES))
    width, height = canvas_for(size, tier)
    if not _fits(size, tier):
        problem = f"{size[0]}×{size[1]} does not fit on tier {tier}'s canvas of {width}×{height}."
        raise UserError(problem, "Ask for that size or less, or leave the size out.")
    if tier > least and width * height > model.capabilities.most_pixels:
        problem = f"Tier {tier}, which is {width}×{height}, is too large for {model.name}."
        raise UserError(problem, "Ask for a lower tier, or a smaller size.")
    return tier


def check_action_frames(recipe: Recipe, model: Generator) -> None:
    assert recipe.chunk
    mode, chunk, count = MODES[recipe.mode], recipe.chunk, recipe.frames - 1
    if count >= chunk and (mode.whole_clip or count % chunk == 0):
        return
    if mode.whole_clip:
        shorter = 0 if model.miniature else count - count % FRAME_STEP
        raise UserError(
            f"The clip has {recipe.frames} frames at {recipe.fps:g} a second, "
            f"and a chunk of {chunk} actions takes {chunk + 1}.",
            f"Give a longer one{f', or set the chunk to {shorter}' if shorter else ''}.",
        )
    near = sorted({max(1, whole(count / chunk)) * chunk for whole in (math.floor, math.ceil)})
    if mode.predicts_actions:
        raise UserError(
            f"{recipe.frames} frames are impossible: after the first, they come {chunk} at a time.",
            f"Ask for {' or '.join(str(each + 1) for each in near)}.",
        )
    even = [each for each in range(FRAME_STEP, chunk, FRAME_STEP) if count % each == 0]
    other = f", or set the chunk to {even[-1]}" if even and not model.miniature else ""
    raise UserError(
        f"{count_of(count, 'action')} cannot be split into chunks of {chunk}.",
        f"Give {' or '.join(map(str, near))} rows{other}.",
    )


def action_warnings(recipe: Recipe, model: Generator) -> list[str]:
    usual = domain_for(model, recipe.domain).fps
    if usual in (None, recipe.fps):
        return []
    return [f"{model.name} knows {recipe.domain} at {usual:g} frames a second, not {recipe.fps:g}."]


def _check_for_a_miniature(options: "GenerateOptions", model: Generator) -> None:
    """Unlike Cosmos3, it makes nothing of any other size or length than it was trained on."""
    capabilities = model.capabilities
    chunks = [length - 1 for length in capabilities.lengths]
    if options.chunk not in chunks:
        problem = f"{model.name} knows only chunks of {' or '.join(map(str, chunks))} actions."
        raise UserError(problem, "Leave the chunk out.")
    if options.size and options.size not in capabilities.sizes:
        sizes = " or ".join(f"{width}×{height}" for width, height in capabilities.sizes)
        raise UserError(f"{model.name} knows only {sizes}.", "Leave the size out.")


def _fits(size: Size, tier: int) -> bool:
    return all(side <= most for side, most in zip(size, canvas_for(size, tier), strict=True))


def _fitted(size: Size, tier: int) -> Size:
    """As NVIDIA's code has it, a picture keeps its shape and is never enlarged."""
    while True:
        width, height = canvas_for(size, tier)
        scale = min(1, width / size[0], height / size[1])
        steps = [max(1, round(side * scale) // SIZE_STEP) for side in size]
        size = steps[0] * SIZE_STEP, steps[1] * SIZE_STEP
        # Rounding can bring it nearer to another canvas.
        if _fits(size, tier):
            return size


def _canvas_with(aspect: str, tier: int) -> Size:
    sizes = dict(zip(("1:1", "4:3", "3:4", "16:9", "9:16"), CANVASES[tier], strict=True))
    check_choice("The aspect ratio", aspect, tuple(sizes))
    return sizes[aspect]
