"""Keep weights in BF16 on a CPU that has no instructions for it, and multiply in FP32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Few enough that the widened copy stays in the cache, and its memory is used again.
_WEIGHTS_AT_ONCE = 2**20
_PRODUCTS = (functional.conv2d, functional.conv3d, functional.scaled_dot_product_attention)


class Fp32Products(TorchFunctionMode):
    """torch's own BF16 products also add up in FP32, but take several times as long there."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        if function is functional.linear:
            return _linear(*arguments, **options)
        if function in _PRODUCTS:
            dtype = (*arguments, *options.values())[0].dtype
            wide = {name: _widened(value) for name, value in options.items()}
            return function(*map(_widened, arguments), **wide).to(dtype)
        return function(*arguments, **options)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    wide, parts = inputs.float(), weight.split(max(1, _WEIGHTS_AT_ONCE // weight.shape[1]))
    outputs = torch.cat([functional.linear(wide, rows.float()) for rows in parts], dim=-1)
    return (outputs if bias is None else outputs.add_(bias)).to(inputs.dtype)


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value
