"""How much memory a generator needs for a request."""

import math

from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS, GeneratorShape, Size
from cosmos_demo.models.plan import (
    BYTES_PER_VALUE,
)
from cosmos_demo.recipe import latent_tokens

TEXT_CACHE_TOKENS = 2 * MOST_PROMPT_TOKENS
TILE_SIDE = 256
# Tensors that are alive together at the widest point of a layer, in units of its two widths.
_LIVE_HIDDEN, _LIVE_MLP = 8, 3
# What the VAE's decoder holds for each pixel, in units of its width.
_LIVE_FOR_A_STILL, _LIVE_FOR_A_VIDEO = 8, 22
_COPIES_OF_THE_OUTPUT = 3


def denoising_bytes(shape: GeneratorShape, size: Size, frames: int, precision: str) -> int:
    return layer_bytes(shape, latent_tokens(size, frames), precision)


def decoding_bytes(
    shape: GeneratorShape, size: Size, frames: int, precision: str, *, tiled: bool
) -> int:
    at_once = math.prod(min(side, TILE_SIDE) if tiled else side for side in size)
    live = _LIVE_FOR_A_STILL if frames == 1 else _LIVE_FOR_A_VIDEO
    output = _COPIES_OF_THE_OUTPUT * 3 * frames * math.prod(size)
    return (at_once * live * shape.decoder_width + output) * BYTES_PER_VALUE[precision]


def layer_bytes(shape: GeneratorShape, tokens: int, precision: str) -> int:
    live = tokens * (_LIVE_HIDDEN * shape.hidden + _LIVE_MLP * shape.mlp)
    return (live + shape.hidden * shape.mlp) * BYTES_PER_VALUE[precision]
