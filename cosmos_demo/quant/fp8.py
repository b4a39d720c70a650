"""A Linear that keeps its weight in FP8, with a scale for each row."""

from typing import Self

import torch
from torch import Tensor

from cosmos_demo.quant.fused_linear import FusedLinear

LARGEST_FP8 = 448.0
# E4M3's bits, moved into the places of FP16's, read as 256 times too small.
_BIAS_GAP = 256.0


class Fp8Linear(FusedLinear):
    """Dequantizes on every call, so the dense weight exists only while it is in use."""

    codes: Tensor
    row_scales: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        wide = weight.detach().float()
        scales = (wide.abs().amax(1, keepdim=True) / LARGEST_FP8).clamp(min=2**-24).to(dtype)
        scaled = (wide / scales.float()).clamp(-LARGEST_FP8, LARGEST_FP8)
        self._hold(scaled.to(torch.float8_e4m3fn), scales, bias)

    @classmethod
    def from_codes(
        cls, codes: Tensor, row_scales: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> Self:
        """From a weight that is stored in E4M3, and a column of scales."""
        linear = cls.__new__(cls)
        FusedLinear.__init__(linear)
        linear._hold(codes.detach(), row_scales.detach().to(dtype), bias)
        return linear

    def _hold(self, codes: Tensor, row_scales: Tensor, bias: Tensor | None) -> None:
        self.out_features, self.in_features = codes.shape
        # As integers, which `Module.to(dtype)` leaves alone.
        self.register_buffer("codes", codes.view(torch.int8).contiguous())
        self.register_buffer("row_scales", row_scales.contiguous())
        self.register_buffer("bias", None if bias is None else bias.detach().to(row_scales.dtype))

    def packed_tensors(self) -> tuple[Tensor, Tensor]:
        return self.codes, self.row_scales

    def dequantize(self) -> Tensor:
        dtype = self.row_scales.dtype
        if self.codes.device.type == "cuda":
            return self.codes.view(torch.float8_e4m3fn).to(dtype).mul_(self.row_scales)
        # torch's own conversion is not vectorised on a CPU, and Apple's GPU has none.
        halves = (self.codes.short() << 7).bitwise_and_(~0x4000).view(torch.float16)
        return halves.to(dtype).mul_(self.row_scales * _BIAS_GAP)
