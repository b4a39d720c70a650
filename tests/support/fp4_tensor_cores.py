"""`torch._scaled_mm`'s FP4 form, which only a GPU has, played on a CPU from cuBLAS's manual."""

from contextlib import nullcontext
from unittest.mock import patch

import torch

from cosmos_demo.quant.kernels import plain
from cosmos_demo.quant.weight import PackedWeight


def fp4_tensor_cores():
    if torch.cuda.is_available():
        return nullcontext()
    real = torch._scaled_mm

    def scaled_mm(*operands, out_dtype):
        # torch's own check of types, shapes and strides, as for CUDA.
        real(*map(_shape_of, operands), out_dtype=out_dtype)
        first, second, first_scales, second_scales = operands
        if first.dtype != torch.float4_e2m1fn_x2:
            return real(*operands, out_dtype=out_dtype)
        return (_dense(first, first_scales) @ _dense(second.t(), second_scales).T).to(out_dtype)

    return patch.object(torch, "_scaled_mm", scaled_mm)


def _shape_of(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _dense(codes, tiled):
    blocks = codes.shape[1] // 8
    row = torch.arange(len(codes), device=codes.device)[:, None]
    block = torch.arange(blocks, device=codes.device)
    tile = (row // 128) * -(-blocks // 4) + block // 4
    scales = tiled.view(torch.uint8)[512 * tile + 16 * (row % 32) + 4 * (row // 32 % 4) + block % 4]
    weight = PackedWeight(codes.view(torch.uint8), scales, torch.ones((), device=codes.device))
    return plain.dequantize(weight, torch.float32)
