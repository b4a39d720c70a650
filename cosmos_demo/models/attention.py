"""Attention for Apple's GPU.

Depending on its version, torch's own holds a score for every pair of tokens there, ends the process
on grouped heads or past 4 GB of scores, and lets `is_causal` see later tokens. This avoids those.
"""

from typing import Any

import torch
from torch import Tensor

# In FP32 and with their softmax, this many fit in a plan's `RUNTIME_BYTES`.
MOST_SCORES = 2**25
_CHUNKED = "sdpa_chunked"


def attend_in_chunks(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """`scaled_dot_product_attention`, a few queries at a time. All heads share the `mask`."""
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
        chunk = torch.nn.functional.scaled_dot_product_attention(
            queries[:, :, rows].reshape(batch, key_heads, -1, width),
            keys,
            values,
            None if allowed is None else allowed.repeat(1, 1, heads // key_heads, 1),
            scale=scale,
        )
        chunks.append(chunk.reshape(batch, heads, -1, width))
    return torch.cat(chunks, dim=2)


def use_chunked_attention(model: Any) -> None:
    """For a model from transformers."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import sdpa_mask

    AttentionInterface.register(_CHUNKED, _attend_for_transformers)
    AttentionMaskInterface.register(_CHUNKED, sdpa_mask)
    model.set_attn_implementation(_CHUNKED)


def _attend_for_transformers(
    module: Any,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    # transformers leaves the mask out where it is plainly causal, and for a single new token.
    causal = module.is_causal if is_causal is None else is_causal
    causal = causal and attention_mask is None and queries.shape[2] > 1
    attended = attend_in_chunks(queries, keys, values, attention_mask, causal=causal, scale=scaling)
    return attended.transpose(1, 2).contiguous(), None
