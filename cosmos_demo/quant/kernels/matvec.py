"""Triton kernels that multiply a few rows by a packed weight, which they never write out.

A thread reads the weight eight bytes at a time. It decodes two codes at once, by moving their bits
into the places of two FP16 numbers, since few GPUs can convert either format themselves.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor


class Tile(NamedTuple):
    """A program computes `outputs` values. Each of its threads takes one word of each's row."""

    outputs: int
    warps: int


# Tall tiles read the input less often. Short ones give a large GPU more programs to run at once.
TILES = (Tile(8, 4), Tile(16, 2), Tile(4, 2))


@triton.jit
def _eight_inputs(starts: tl.tensor, inside: tl.tensor) -> tuple[tl.tensor, ...]:
    values = tl.load(starts[:, None] + tl.arange(0, 8)[None, :], mask=inside[:, None], other=0.0)
    even, odd = tl.split(tl.reshape(values.to(tl.float32), (1, starts.shape[0], 2, 2, 2)))
    x04, x26 = tl.split(even)
    x15, x37 = tl.split(odd)
    x0, x4 = tl.split(x04)
    x1, x5 = tl.split(x15)
    x2, x6 = tl.split(x26)
    x3, x7 = tl.split(x37)
    return x0, x1, x2, x3, x4, x5, x6, x7


@triton.jit
def _add_pair(
    total: tl.tensor, bits: tl.tensor, low: tl.tensor, high: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """Add the products of the two codes at the top of `bits`' halves. E4M3 is 8 wide, E2M1 4."""
    if WIDTH == 8:
        pair = ((bits >> 1) & 0x3F803F80) | (bits & -0x7FFF8000)
    else:
        pair = ((bits >> 3) & 0x0E000E00) | (bits & -0x7FFF8000)
    total += pair.to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32) * low
    return total + (pair >> 16).to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32) * high


@triton.jit
def _add_eight_fp4(
    total: tl.tensor, bits: tl.tensor, starts: tl.tensor, inside: tl.tensor
) -> tl.tensor:
    x0, x1, x2, x3, x4, x5, x6, x7 = _eight_inputs(starts, inside)
    total = _add_pair(total, bits << 12, x0, x4, 4)
    total = _add_pair(total, bits << 8, x1, x5, 4)
    total = _add_pair(total, bits << 4, x2, x6, 4)
    return _add_pair(total, bits, x3, x7, 4)


# Sizes are not specialised, so one binary serves every layer, and none is compiled in a capture.
@triton.jit(do_not_specialize=["height", "width"])
def fp8_rows(
    inputs: tl.tensor,
    outputs: tl.tensor,
    codes: tl.tensor,
    row_scales: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    OUTPUTS: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """`codes` is `height` × `width` words of 64 bits."""
    rows = tl.program_id(1) * OUTPUTS + tl.arange(0, OUTPUTS)
    row_starts = tl.minimum(rows, height - 1)[:, None] * width
    total = tl.zeros((OUTPUTS, WORDS), tl.float32)
    for start in range(0, width, WORDS):
        words = start + tl.arange(0, WORDS)
        inside = words < width
        bits = tl.load(codes + row_starts + words[None, :], mask=inside[None, :], other=0)
        first, second = bits.to(tl.int32), (bits >> 32).to(tl.int32)
        starts = inputs + (tl.program_id(0) * width + words) * 8
        x0, x1, x2, x3, x4, x5, x6, x7 = _eight_inputs(starts, inside)
        total = _add_pair(total, first << 8, x0, x2, 8)
        total = _add_pair(total, first, x1, x3, 8)
        total = _add_pair(total, second << 8, x4, x6, 8)
        total = _add_pair(total, second, x5, x7, 8)
    # Read as FP16, an E4M3 number is 2**8 times too small.
    scales = tl.load(row_scales + rows, mask=rows < height).to(tl.float32) * 256.0
    tl.store(outputs + tl.program_id(0) * height + rows, tl.sum(total, 1) * scales, rows < height)


@triton.jit(do_not_specialize=["height", "width"])
def nvfp4_rows(
    inputs: tl.tensor,
    outputs: tl.tensor,
    codes: tl.tensor,
    scales: tl.tensor,
    global_scale: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    OUTPUTS: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """`codes` is `height` × `width` words of 64 bits. A word is one block, with one scale."""
    rows = tl.program_id(1) * OUTPUTS + tl.arange(0, OUTPUTS)
    row_starts = tl.minimum(rows, height - 1)[:, None] * width
    total = tl.zeros((OUTPUTS, WORDS), tl.float32)
    for start in range(0, width, WORDS):
        words = start + tl.arange(0, WORDS)
        inside = words < width
        places = row_starts + words[None, :]
        bits = tl.load(codes + places, mask=inside[None, :], other=0)
        scale = tl.load(scales + places, mask=inside[None, :], other=0)
        starts = inputs + (tl.program_id(0) * width + words) * 16
        block = tl.zeros((OUTPUTS, WORDS), tl.float32)
        block = _add_eight_fp4(block, bits.to(tl.int32), starts, inside)
        block = _add_eight_fp4(block, (bits >> 32).to(tl.int32), starts + 8, inside)
        scale = (scale.to(tl.int8, bitcast=True).to(tl.int16) << 7) & -0x4001
        total += block * scale.to(tl.float16, bitcast=True).to(tl.float32)
    # Read as FP16, a code is 2**14 times too small, and its scale 2**8 times.
    sums = tl.sum(total, 1) * (tl.load(global_scale) * 4194304.0)
    tl.store(outputs + tl.program_id(0) * height + rows, sums, rows < height)


def multiply(tile: Tile, inputs: Tensor, codes: Tensor, *scales: Tensor) -> Tensor:
    """`inputs` times the transposed weight. FP8 has one tensor of scales, and NVFP4 two."""
    rows = inputs.reshape(-1, inputs.shape[-1]).contiguous()
    if rows.data_ptr() % 16:
        rows = rows.clone()  # Triton would compile another binary for it.
    words = codes.view(torch.int64)
    height, width = words.shape
    outputs = rows.new_empty(len(rows), height)
    kernel = fp8_rows if len(scales) == 1 else nvfp4_rows
    # Programs that share a tile of the weight start together, so the later ones find it cached.
    with torch.cuda.device_of(outputs):
        kernel[len(rows), triton.cdiv(height, tile.outputs)](
            rows,
            outputs,
            words,
            *scales,
            height,
            width,
            OUTPUTS=tile.outputs,
            WORDS=32 * tile.warps,
            num_warps=tile.warps,
        )
    return outputs.view(*inputs.shape[:-1], height)
