"""A Linear that keeps its weight in FP8, with a scale for each row."""

import torch
from torch import Tensor, nn

LARGEST_FP8 = 448.0
# E4M3's bits, moved into the places of FP16's, read as 256 times too small.
_BIAS_GAP = 256.0


class Fp8Linear(nn.Module):
    """Dequantizes on every call, so the dense weight exists only while it is in use."""

    codes: Tensor
    row_scales: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        wide = weight.detach().float()
        scales = (wide.abs().amax(1, keepdim=True) / LARGEST_FP8).clamp(min=2**-24).to(dtype)
        scaled = (wide / scales.float()).clamp(-LARGEST_FP8, LARGEST_FP8)
        # As integers, which `Module.to(dtype)` leaves alone.
        self.register_buffer("codes", scaled.to(torch.float8_e4m3fn).view(torch.int8))
        self.register_buffer("row_scales", scales)
        self.register_buffer("bias", None if bias is None else bias.detach().to(dtype))

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.dequantize(), self.bias)

    def dequantize(self) -> Tensor:
        dtype = self.row_scales.dtype
        if self.codes.device.type == "cuda":
            return self.codes.view(torch.float8_e4m3fn).to(dtype).mul_(self.row_scales)
        # torch's own conversion is not vectorised on a CPU, and Apple's GPU has none.
        halves = (self.codes.short() << 7).bitwise_and_(~0x4000).view(torch.float16)
        return halves.to(dtype).mul_(self.row_scales * _BIAS_GAP)
