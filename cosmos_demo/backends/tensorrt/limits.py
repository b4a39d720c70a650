"""The largest inputs that engines are built for, derived from the catalog."""

import math

from cosmos_demo.backends.base import BeyondLimits
from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS, Generator
from cosmos_demo.catalog.reasoners import MOST_PICTURE_TOKENS, PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.recipe import Recipe, latent_tokens

# For each named axis of a graph: its least, usual and greatest length.
Profile = dict[str, tuple[int, int, int]]
_TOKENS_AT_ONCE = 512
_SOUND_TOKENS_A_SECOND = 25


def profile_for(model: Reasoner | Generator) -> Profile:
    if isinstance(model, Reasoner):
        family = model.family
        return {
            "patches": (PATCHES_PER_TOKEN, 1024, MOST_PICTURE_TOKENS * PATCHES_PER_TOKEN),
            # Tuned for writing a token at a time, which is where an answer's time goes.
            "new": (1, 1, _TOKENS_AT_ONCE),
            "past": (0, min(family.clip_tokens, family.context_tokens), family.context_tokens),
        }
    # Every length at the presets' sizes. A larger profile would hold its memory at all times.
    capabilities, counts = model.capabilities, []
    sound = _sound_tokens(capabilities.lengths[-1], capabilities.fps)
    for preset in (*capabilities.image_presets.values(), *capabilities.video_presets.values()):
        frames = capabilities.lengths[-1] if preset.frames > 1 else 1
        counts += [latent_tokens(size, frames) + sound for size in preset.tier.sizes.values()]
    return {
        "latents": (1, sorted(counts)[len(counts) // 2], max(counts)),
        "text": (1, 512, MOST_PROMPT_TOKENS),
    }


def check_recipe(model: Generator, recipe: Recipe) -> None:
    tokens = latent_tokens((recipe.width, recipe.height), recipe.frames)
    tokens += _sound_tokens(recipe.frames, recipe.fps) if recipe.sound else 0
    check_within(profile_for(model), "latents", tokens, "tokens of video and sound")


def _sound_tokens(frames: int, fps: float) -> int:
    return math.ceil(frames / fps * _SOUND_TOKENS_A_SECOND) + 1


def check_within(profile: Profile, axis: str, length: int, what: str) -> None:
    if length > (most := profile[axis][2]):
        raise BeyondLimits(f"The TensorRT engine takes {most:,} {what}, and this has {length:,}.")
