"""How much memory a generator needs for a request."""

import math

from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS, GeneratorShape, Size
from cosmos_demo.models.plan import BYTES_PER_VALUE, live_values
from cosmos_demo.quant.layout import BYTES_A_WEIGHT

TEXT_CACHE_TOKENS = 2 * MOST_PROMPT_TOKENS
TILE_SIDE = 256
# What the VAE's decoder holds for each pixel, in units of its width.
_LIVE_FOR_A_STILL, _LIVE_FOR_A_VIDEO = 8, 22
_COPIES_OF_THE_OUTPUT = 3
# The same for its encoder, with a picture and with five frames. Its tiles are twice as wide.
_LIVE_FOR_A_PICTURE, _LIVE_FOR_A_CLIP = 2, 7
_COPIES_OF_THE_INPUT = 4


def decoding_bytes(
    shape: GeneratorShape, size: Size, frames: int, precision: str, *, tiled: bool
) -> int:
    at_once = math.prod(min(side, TILE_SIDE) if tiled else side for side in size)
    live = _LIVE_FOR_A_STILL if frames == 1 else _LIVE_FOR_A_VIDEO
    output = _COPIES_OF_THE_OUTPUT * 3 * frames * math.prod(size)
    return (at_once * live * shape.decoder_width + output) * BYTES_PER_VALUE[precision]


def encoding_bytes(
    shape: GeneratorShape, size: Size, frames: int, precision: str, *, tiled: bool
) -> int:
    """For the frames that a video starts from."""
    at_once = math.prod(min(side, 2 * TILE_SIDE) if tiled else side for side in size)
    live = {0: 0, 1: _LIVE_FOR_A_PICTURE}.get(frames, _LIVE_FOR_A_CLIP)
    pixels = _COPIES_OF_THE_INPUT * 3 * frames * math.prod(size)
    return (at_once * live * shape.decoder_width + pixels) * BYTES_PER_VALUE[precision]


def tensor_core_bytes(shape: GeneratorShape, precision: str, *, held_packed: bool) -> int:
    """The narrow copy of the generation tower. Of packed weights, FP4 copies only the scales."""
    in_fp4 = BYTES_A_WEIGHT - (1 / 2 if held_packed else 0)
    return int(shape.tower_parameters * (1 if precision == "fp8" else in_fp4))


def layer_bytes(shape: GeneratorShape, tokens: int, precision: str) -> int:
    live = tokens * live_values(shape.hidden, shape.mlp)
    return (live + shape.hidden * shape.mlp) * BYTES_PER_VALUE[precision]
