"""One NVFP4 matrix, and how a dense one becomes it."""

from typing import NamedTuple

import torch
from torch import Tensor

from cosmos_demo.quant.layout import BLOCK

# What each 4-bit code stands for. nvidia-modelopt reads code 8 as +0, not -0.
CODE_VALUES = (
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    3.0,
    4.0,
    6.0,
    0.0,
    -0.5,
    -1.0,
    -1.5,
    -2.0,
    -3.0,
    -4.0,
    -6.0,
)

_LARGEST_CODE = 6.0
_LARGEST_SCALE = 448.0
_SMALLEST_SCALE = 2.0**-9
# In units of the global scale.
LARGEST_VALUE = _LARGEST_CODE * _LARGEST_SCALE
_WEIGHTS_AT_ONCE = 1 << 22  # Bounds the fp32 temporaries.


class PackedWeight(NamedTuple):
    """weight = value of code × (scale × global scale), computed in fp32 and rounded once."""

    codes: Tensor  # uint8 (rows, columns / 2); the low four bits are the even column.
    scales: Tensor  # uint8 (rows, columns / 16): the bits of E4M3 numbers.
    global_scale: Tensor  # fp32 scalar.

    @property
    def shape(self) -> tuple[int, int]:
        return self.codes.shape[0], self.codes.shape[1] * 2


def scale_values() -> Tensor:
    """What each of the 256 E4M3 bytes stands for."""
    return torch.arange(256, dtype=torch.uint8, device="cpu").view(torch.float8_e4m3fn).float()


@torch.no_grad()
def pack(weight: Tensor, largest: Tensor | None = None) -> PackedWeight:
    """Quantize to the bytes that nvidia-modelopt gives. `largest` is the magnitude to scale for."""
    if largest is None:
        largest = largest_magnitude(weight)
    global_scale = largest.float().reshape(()) / LARGEST_VALUE
    # A matrix of zeros would otherwise divide zero by zero.
    return pack_with_scale(weight, torch.where(global_scale == 0, 1.0, global_scale))


def pack_with_scale(weight: Tensor, global_scale: Tensor) -> PackedWeight:
    parts = weight.split(max(1, _WEIGHTS_AT_ONCE // weight.shape[1]))
    codes, scales = zip(*(_pack_rows(rows, global_scale) for rows in parts), strict=True)
    return PackedWeight(torch.cat(codes), torch.cat(scales), global_scale)


def largest_magnitude(weight: Tensor) -> Tensor:
    return torch.stack(weight.aminmax()).abs().max()


def _pack_rows(rows: Tensor, global_scale: Tensor) -> tuple[Tensor, Tensor]:
    blocks = rows.float().unflatten(1, (-1, BLOCK))
    wanted = blocks.abs().amax(-1) / (_LARGEST_CODE * global_scale)
    wanted = wanted.masked_fill(wanted == 0, 1.0).clamp(_SMALLEST_SCALE, _LARGEST_SCALE)
    scales = wanted.to(torch.float8_e4m3fn)
    codes = _nearest_codes(blocks / (scales.float() * global_scale)[..., None]).flatten(1)
    return codes[:, 0::2] + codes[:, 1::2] * 16, scales.view(torch.uint8)


def _nearest_codes(values: Tensor) -> Tensor:
    magnitudes = values.abs()
    codes = (values < 0).to(torch.uint8) * 8
    for code in range(1, 8):
        midpoint = (CODE_VALUES[code - 1] + CODE_VALUES[code]) / 2
        # A tie goes to the even code.
        codes += magnitudes > midpoint if code % 2 else magnitudes >= midpoint
    return codes
