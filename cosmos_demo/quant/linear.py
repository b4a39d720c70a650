"""A Linear that keeps its weight in NVFP4. It knows nothing of the model around it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from cosmos_demo.quant.fused_linear import FusedLinear
from cosmos_demo.quant.kernels.choose import kernel_for
from cosmos_demo.quant.weight import PackedWeight


class PackedLinear(FusedLinear):
    """Dequantizes on every call, so the dense weight exists only while it is in use."""

    codes: Tensor
    scales: Tensor
    global_scale_bits: Tensor
    input_scale: Tensor | None
    unpacked: Tensor | None
    dtype_witness: Tensor

    def __init__(
        self,
        weight: PackedWeight,
        *,
        input_scale: Tensor | None = None,
        bias: Tensor | None = None,
        dtype: torch.dtype = torch.bfloat16,
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        # Scales are held as integers, which `Module.to(dtype)` leaves alone.
        self.register_buffer("codes", weight.codes.contiguous())
        self.register_buffer("scales", weight.scales.contiguous())
        self.register_buffer("global_scale_bits", weight.global_scale.view(torch.int32))
        self.register_buffer("input_scale", None if input_scale is None else input_scale.to(dtype))
        self.register_buffer("bias", None if bias is None else bias.to(dtype))
        self.register_buffer("unpacked", None)
        # Follows `Module.to(dtype)`, so that `unpack` knows what to produce.
        witness = weight.codes.new_empty(0, dtype=dtype)
        self.register_buffer("dtype_witness", witness, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        # Folding the AWQ scale into the weight would round differently from nvidia-modelopt.
        if self.input_scale is not None:
            inputs = inputs * self.input_scale
        return super().forward(inputs)

    def packed_tensors(self) -> PackedWeight:
        return PackedWeight(self.codes, self.scales, self.global_scale_bits.view(torch.float32))

    def dequantize(self) -> Tensor:
        """The dense weight, which applies to inputs that `input_scale` has multiplied."""
        if self.unpacked is not None:
            return self.unpacked
        dtype = self.dtype_witness.dtype
        return kernel_for(self.codes.device, dtype).dequantize(self.packed_tensors(), dtype)

    def unpack(self) -> None:
        """Keep the dense weight from now on and free the packed one. Outputs stay the same."""
        self.unpacked, self.fused = self.dequantize(), None
        self.codes = self.codes.new_empty(0)
        self.scales = self.scales.new_empty(0)

    def bytes_to_unpack(self) -> int:
        dense_bytes = self.codes.numel() * 2 * self.dtype_witness.element_size()
        return dense_bytes - self.codes.nbytes - self.scales.nbytes


def unpack_linears(modules: Iterable[nn.Module]) -> None:
    """Unpack every packed Linear in or under `modules`."""
    for linear in _packed_linears(modules):
        linear.unpack()


def bytes_to_unpack(modules: Iterable[nn.Module]) -> int:
    """How much more memory `modules` would hold after `unpack_linears`."""
    return sum(linear.bytes_to_unpack() for linear in _packed_linears(modules))


def _packed_linears(modules: Iterable[nn.Module]) -> list[PackedLinear]:
    return [part for part in nn.ModuleList(modules).modules() if isinstance(part, PackedLinear)]
