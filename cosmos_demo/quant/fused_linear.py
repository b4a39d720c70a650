"""What the packed Linears share: a few rows go to a fused kernel, once one has been chosen."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class FusedKernel:
    # Takes the inputs, and then a Linear's `packed_tensors`.
    multiply: Callable[..., Tensor]
    # With more rows, writing the weight out for one matrix product is faster.
    most_rows: int


class FusedLinear(nn.Module):
    in_features: int
    out_features: int
    bias: Tensor | None
    # Set by `tune_linears`. A call never compiles or times anything, so it can be captured.
    fused: FusedKernel | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self.fused and 0 < inputs.numel() <= self.fused.most_rows * self.in_features:
            outputs = self.fused.multiply(inputs, *self.packed_tensors())
            return outputs if self.bias is None else outputs.add_(self.bias)
        return nn.functional.linear(inputs, self.dequantize(), self.bias)

    def packed_tensors(self) -> tuple[Tensor, ...]:
        """The codes, and then their scales."""
        raise NotImplementedError

    def dequantize(self) -> Tensor:
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"
