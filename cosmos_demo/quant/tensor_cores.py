"""A Linear that multiplies on FP8 or FP4 tensor cores, which needs its inputs rounded too."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cosmos_demo.quant.fp8 import LARGEST_FP8, Fp8Linear
from cosmos_demo.quant.kernels.choose import kernel_for
from cosmos_demo.quant.linear import PackedLinear
from cosmos_demo.quant.weight import LARGEST_VALUE, pack_with_scale

# About twice what rounding both sides costs on normally distributed numbers.
MOST_ERROR = {"fp8": 0.08, "fp4": 0.27}
# cuBLAS wants the rows of both sides, and of the output, in whole units of 16 bytes.
_COLUMN_STEP, _OUTPUT_STEP = 32, 16
_LEAST_MAGNITUDE = 1e-12
_ROWS_CHECKED = 512

AnyLinear = nn.Linear | PackedLinear | Fp8Linear


class Operand(NamedTuple):
    """One side of a product, in the form that `torch._scaled_mm` takes."""

    codes: Tensor
    # One FP32 number for the whole matrix.
    scale: Tensor
    # For FP4: the E4M3 scale of each block, as `tiled_scales` orders them.
    block_scales: Tensor | None = None


class TensorCoreLinear(nn.Module):
    """Its first call is checked against `original`, which takes over if they differ too much."""

    def __init__(self, original: AnyLinear, precision: str) -> None:
        super().__init__()
        self.original, self.precision = original, precision
        self.operand = _weight_operand(original, precision)
        # Relative to the weight-only output. None until the first call.
        self.error: float | None = None

    @staticmethod
    def takes(module: nn.Module) -> bool:
        return isinstance(module, AnyLinear) and not (
            module.in_features % _COLUMN_STEP or module.out_features % _OUTPUT_STEP
        )

    @property
    def passed(self) -> bool:
        return self.error is not None and self.error <= MOST_ERROR[self.precision]

    def forward(self, inputs: Tensor) -> Tensor:
        if self.error is not None:
            return self._multiply(inputs) if self.passed else self.original(inputs)
        outputs, some = self._multiply(inputs), slice(None, None, 1 + len(inputs) // _ROWS_CHECKED)
        expected = self.original(inputs[some]).float()
        difference = (outputs[some].float() - expected).norm()
        self.error = float(difference / expected.norm().clamp(min=_LEAST_MAGNITUDE))
        return outputs if self.passed else self.original(inputs)

    def _multiply(self, inputs: Tensor) -> Tensor:
        if isinstance(self.original, PackedLinear) and self.original.input_scale is not None:
            inputs = inputs * self.original.input_scale
        outputs = product(quantize(inputs, self.precision), self.operand, inputs.dtype)
        return outputs if self.original.bias is None else outputs.add_(self.original.bias)


def quantize(matrix: Tensor, precision: str) -> Operand:
    """Nothing is read back, so the GPU never waits for Python."""
    largest = torch.linalg.vector_norm(matrix, float("inf")).clamp(min=_LEAST_MAGNITUDE)
    if precision == "fp4":
        return _in_fp4(matrix, largest.float() / LARGEST_VALUE)
    # In the matrix's own type, to which a GPU's division would round it anyway.
    scale = largest / LARGEST_FP8
    return Operand((matrix / scale).to(torch.float8_e4m3fn), scale.float())


def _in_fp4(matrix: Tensor, scale: Tensor) -> Operand:
    if kernel_for(matrix.device, matrix.dtype).name == "triton":
        from cosmos_demo.quant.kernels.pack_fp4 import pack_tiled

        codes, block_scales = pack_tiled(matrix, scale)
        return Operand(codes, scale, block_scales)
    packed = pack_with_scale(matrix, scale)
    return Operand(packed.codes, scale, tiled_scales(packed.scales))


def product(inputs: Operand, weight: Operand, dtype: torch.dtype) -> Tensor:
    """`inputs` times the transposed `weight`."""
    if inputs.block_scales is None or weight.block_scales is None:
        return torch._scaled_mm(
            inputs.codes, weight.codes.t(), inputs.scale, weight.scale, out_dtype=dtype
        )
    # This form takes only the blocks' scales.
    unscaled = torch._scaled_mm(
        inputs.codes.view(torch.float4_e2m1fn_x2),
        weight.codes.view(torch.float4_e2m1fn_x2).t(),
        inputs.block_scales.view(torch.float8_e4m3fn),
        weight.block_scales.view(torch.float8_e4m3fn),
        out_dtype=dtype,
    )
    return unscaled.mul_(inputs.scale * weight.scale)


def tiled_scales(scales: Tensor) -> Tensor:
    """In cuBLAS's order: tiles of 128 rows and 4 columns, each with its quarters interleaved."""
    padded = nn.functional.pad(scales, (0, -scales.shape[1] % 4, 0, -scales.shape[0] % 128))
    return padded.view(len(padded) // 128, 4, 32, -1, 4).permute(0, 3, 2, 1, 4).flatten()


def _weight_operand(linear: AnyLinear, precision: str) -> Operand:
    if isinstance(linear, nn.Linear):
        return quantize(linear.weight, precision)
    if isinstance(linear, Fp8Linear) and precision == "fp8":
        # A generator's rows all have one scale, so the stored codes serve as they are.
        return Operand(linear.codes.view(torch.float8_e4m3fn), linear.row_scales[0, 0].float())
    if isinstance(linear, Fp8Linear) or precision == "fp8":
        return quantize(linear.dequantize(), precision)
    packed = linear.packed_tensors()
    if linear.unpacked is None:
        return Operand(packed.codes, packed.global_scale, tiled_scales(packed.scales))
    # Under its own global scale, an unpacked weight packs to the values that it had.
    return _in_fp4(linear.unpacked, packed.global_scale)
