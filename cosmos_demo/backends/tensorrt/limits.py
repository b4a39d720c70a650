"""The lengths that engines are built for, and the buckets that inputs are padded to.

TensorRT-RTX compiles kernels for each shape that it meets, and a CUDA graph holds one shape. So an
engine is given few shapes, and a mask.
"""

import math

from cosmos_demo.backends.base import BeyondLimits
from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS, Generator
from cosmos_demo.catalog.reasoners import MOST_PICTURE_TOKENS, PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.recipe import Recipe, latent_tokens

# For each named axis of a graph: its least, usual and greatest length.
Profile = dict[str, tuple[int, int, int]]
# The decoder takes one token, or this many with padding. It reads the past in whole pages.
PIECE_TOKENS, PAGE_TOKENS = 256, 2048
_SMALLEST_BUCKET = 128
_SOUND_TOKENS_A_SECOND = 25


def bucket(length: int) -> int:
    """The first of 128, 192, 256, 384, 512, 768 and so on that holds `length`."""
    length = max(length, _SMALLEST_BUCKET)
    step = 2 ** (length.bit_length() - 2)
    return math.ceil(length / step) * step


def pages_for(tokens: int) -> int:
    return math.ceil(tokens / PAGE_TOKENS)


def profile_for(model: Reasoner | Generator) -> Profile:
    if isinstance(model, Reasoner):
        family = model.family
        most_pages = pages_for(family.context_tokens)
        return {
            "patches": _buckets(1024, MOST_PICTURE_TOKENS * PATCHES_PER_TOKEN),
            # Tuned for writing a token at a time after a clip, which is where the time goes.
            "new": (1, 1, PIECE_TOKENS),
            "pages": (1, min(pages_for(family.clip_tokens) + 1, most_pages), most_pages),
        }
    # Every length at the presets' sizes. A larger profile would hold its memory at all times.
    capabilities, counts = model.capabilities, []
    sound = _sound_tokens(capabilities.lengths[-1], capabilities.fps)
    for preset in (*capabilities.image_presets.values(), *capabilities.video_presets.values()):
        frames = capabilities.lengths[-1] if preset.frames > 1 else 1
        counts += [latent_tokens(size, frames) + sound for size in preset.tier.sizes.values()]
    return {
        "latents": (1, sorted(counts)[len(counts) // 2], max(counts)),
        "text": _buckets(512, MOST_PROMPT_TOKENS),
    }


def check_recipe(model: Generator, recipe: Recipe) -> None:
    if cores := recipe.tensor_cores:
        raise BeyondLimits(f"The TensorRT engine does not use {cores.upper()} tensor cores.")
    # To the engine, the tokens of actions and of controls are like any others.
    tokens = recipe.tokens + (_sound_tokens(recipe.frames, recipe.fps) if recipe.sound else 0)
    beside = "controls" if recipe.controls else "actions" if recipe.domain else "sound"
    check_within(profile_for(model), "latents", tokens, f"tokens of video and {beside}")


def check_within(profile: Profile, axis: str, length: int, what: str) -> None:
    if length > (most := profile[axis][2]):
        raise BeyondLimits(f"The TensorRT engine takes {most:,} {what}, and this has {length:,}.")


def _buckets(usual: int, most: int) -> tuple[int, int, int]:
    return bucket(1), bucket(min(usual, most)), bucket(most)


def _sound_tokens(frames: int, fps: float) -> int:
    return math.ceil(frames / fps * _SOUND_TOKENS_A_SECOND) + 1
