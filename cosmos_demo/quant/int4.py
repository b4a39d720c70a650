"""A Linear that keeps its weight in 4-bit integers, with a scale and a zero for each group."""

import torch
from torch import Tensor, nn


class Int4Linear(nn.Module):
    """weight = (code - zero) × scale. It dequantizes on every call."""

    codes: Tensor
    zeros: Tensor
    scales: Tensor
    input_scale: Tensor | None
    bias: Tensor | None

    def __init__(
        self,
        codes: Tensor,
        zeros: Tensor,
        scales: Tensor,
        *,
        input_scale: Tensor | None,
        bias: Tensor | None,
        dtype: torch.dtype,
    ) -> None:
        """`codes` (rows, columns) and `zeros` (rows, groups) each hold one value of 0 to 15."""
        super().__init__()
        self.out_features, self.in_features = codes.shape
        self.register_buffer("codes", (codes[:, 0::2] | codes[:, 1::2] << 4).contiguous())
        self.register_buffer("zeros", zeros.contiguous()[..., None])
        self.register_buffer("scales", scales.to(dtype).contiguous()[..., None])
        self.register_buffer("input_scale", None if input_scale is None else input_scale.to(dtype))
        self.register_buffer("bias", None if bias is None else bias.to(dtype))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.input_scale is not None:
            inputs = inputs * self.input_scale
        return nn.functional.linear(inputs, self.dequantize(), self.bias)

    def dequantize(self) -> Tensor:
        groups = nibbles(self.codes).view(self.out_features, self.scales.shape[1], -1)
        return groups.to(self.scales.dtype).sub_(self.zeros).mul_(self.scales).flatten(1)


def nibbles(packed: Tensor) -> Tensor:
    """The 4-bit values along the last axis of an integer tensor, lowest first, a byte for each."""
    pairs = packed.contiguous().view(torch.uint8)
    return torch.stack([pairs & 0xF, pairs >> 4], -1).flatten(-2)
