"""A Triton kernel that packs a matrix as NVFP4 in one pass, for the FP4 tensor cores."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from cosmos_demo.quant.layout import BLOCK

BLOCKS_A_PROGRAM = 128


@triton.jit(do_not_specialize=["block_count", "width"])
def pack_blocks(
    matrix: tl.tensor,
    global_scale: tl.tensor,
    codes: tl.tensor,
    scales: tl.tensor,
    block_count: tl.tensor,
    width: tl.tensor,
    BLOCKS: tl.constexpr,
) -> None:
    """The arithmetic is that of `weight.pack`. A row has `width` blocks."""
    blocks = tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)
    inside, starts = blocks < block_count, blocks.to(tl.int64)[:, None]
    values = tl.load(matrix + starts * 16 + tl.arange(0, 16)[None, :], inside[:, None], other=0.0)
    values, unit = values.to(tl.float32), tl.load(global_scale)

    wanted = tl.div_rn(tl.max(tl.abs(values), 1), 6.0 * unit)
    wanted = tl.minimum(tl.maximum(tl.where(wanted == 0, 1.0, wanted), 0.001953125), 448.0)
    # Round to E4M3: to three bits of mantissa, or below 2**-6 to a multiple of 2**-9.
    bits = wanted.to(tl.int32, bitcast=True)
    normal = ((bits + 0x7FFFF + ((bits >> 20) & 1)) & -0x100000).to(tl.float32, bitcast=True)
    scale = tl.where(wanted < 0.015625, (wanted + 16384.0) - 16384.0, normal)
    scale_byte = (scale * 0.00390625).to(tl.float16).to(tl.int16, bitcast=True) >> 7
    row, column = blocks // width, blocks % width
    tile = (row // 128) * ((width + 3) // 4) + column // 4
    place = tile * 512 + (row % 32) * 16 + (row % 128 // 32) * 4 + column % 4
    tl.store(scales + place, scale_byte.to(tl.uint8), inside)

    size = tl.abs(tl.div_rn(values, (scale * unit)[:, None]))
    # A tie goes to the even code.
    code = tl.where(values < 0, 8, 0) + (size > 0.25) + (size >= 0.75) + (size > 1.25)
    code = code + (size >= 1.75) + (size > 2.5) + (size >= 3.5) + (size > 5.0)
    even, odd = tl.split(tl.reshape(code, (BLOCKS, 8, 2)))
    pairs = (even + odd * 16).to(tl.uint8)
    tl.store(codes + starts * 8 + tl.arange(0, 8)[None, :], pairs, inside[:, None])


def pack_tiled(matrix: Tensor, global_scale: Tensor) -> tuple[Tensor, Tensor]:
    """The codes, and the scales in the order of `tensor_cores.tiled_scales`."""
    rows, width = len(matrix), matrix.shape[1] // BLOCK
    codes = matrix.new_empty(rows, width * BLOCK // 2, dtype=torch.uint8)
    scales = codes.new_zeros(triton.cdiv(rows, 128) * triton.cdiv(width, 4) * 512)
    with torch.cuda.device_of(codes):
        pack_blocks[(triton.cdiv(rows * width, BLOCKS_A_PROGRAM),)](
            matrix.contiguous(),
            global_scale,
            codes,
            scales,
            rows * width,
            width,
            BLOCKS=BLOCKS_A_PROGRAM,
        )
    return codes, scales
