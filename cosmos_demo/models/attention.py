"""Choose how a model attends, where torch's own choice is wrong or slow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

# In FP32 and with their softmax, this many fit in a plan's `RUNTIME_BYTES`.
MOST_SCORES = 2**25
# Not cuDNN's, which torch prefers from Hopper on: it builds a plan for each new length.
_CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# Takes queries, keys, values and a mask, and `causal` and `scale` by name.
Attend = Callable[..., Tensor]


class Attending(TorchFunctionMode):
    """Inside it, and on this thread only, `attend` stands for `scaled_dot_product_attention`."""

    def __init__(self, attend: Attend) -> None:
        super().__init__()
        self._attend = attend

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is functional.scaled_dot_product_attention:
            function = self._adapted
        return function(*arguments, **(options or {}))

    def _adapted(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        is_causal: bool = False,
        scale: float | None = None,
        **unused: Any,
    ) -> Tensor:
        return self._attend(query, key, value, attn_mask, causal=is_causal, scale=scale)


def use_attention(model: Any, attend: Attend) -> None:
    """For one model from transformers, whose registry of attention functions is the process's."""

    def attending(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with Attending(attend):
            return forward(*arguments, **options)

    for module in model.modules():
        if hasattr(module, "is_causal"):
            module.forward = partial(attending, module.forward)


def use_chunked_attention(model: Any) -> None:
    use_attention(model, attend_in_chunks)


def attend_on_cuda(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Never with grouped heads. Only the flash kernel takes those, and without it (before Ampere,
    in FP32, on Windows) torch would hold a score for every pair of tokens.
    """
    shape, group = queries.shape, queries.shape[1] // keys.shape[1]
    if shape[2] == 1:
        queries = queries.reshape(shape[0], -1, group, shape[3])
    elif group > 1:
        keys, values = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1)
    with sdpa_kernel(_CUDA_KERNELS):
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=causal, scale=scale
        )
    return attended.reshape(shape)


def attend_in_chunks(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """A few queries at a time, for Apple's GPU. All heads share the `mask`.

    Depending on its version, torch's own holds a score for every pair of tokens there, ends the
    process on grouped heads or past 4 GB of scores, and lets `is_causal` see later tokens.
    """
    batch, heads, length, width = queries.shape
    _, key_heads, key_length, _ = keys.shape
    at_once, chunks = max(1, MOST_SCORES // (batch * heads * key_length)), []
    for start in range(0, length, at_once):
        rows = slice(start, start + at_once)
        allowed = None if mask is None else mask.expand(-1, -1, length, -1)[:, :, rows]
        if causal:
            positions = torch.arange(key_length, device=keys.device)
            allowed = (positions[:length][rows, None] >= positions)[None, None]
        # The heads of a group become more queries for one head, so the keys are not copied.
        chunk = functional.scaled_dot_product_attention(
            queries[:, :, rows].reshape(batch, key_heads, -1, width),
            keys,
            values,
            None if allowed is None else allowed.repeat(1, 1, heads // key_heads, 1),
            scale=scale,
        )
        chunks.append(chunk.reshape(batch, heads, -1, width))
    return torch.cat(chunks, dim=2)
