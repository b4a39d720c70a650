"""A Cosmos3 layer's two towers, each run on its own.

The text tower is causal and never sees the latents, so its keys and values are all that the
generation tower needs of it. The arithmetic is diffusers', in the same order.
"""

from typing import Any, NamedTuple

import torch
from diffusers.models.attention_dispatch import dispatch_attention_fn
from torch import Tensor, nn

from cosmos_demo.models.attention import attend_in_chunks


class Rotation(NamedTuple):
    cos: Tensor
    sin: Tensor

    def apply(self, heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, dim=-1)
        return heads * self.cos[:, None] + torch.cat([-second, first], dim=-1) * self.sin[:, None]


def text_parts(layer: Any) -> list[nn.Module]:
    attention = layer.self_attn
    names = ("to_q", "to_k", "to_v", "to_out", "norm_q", "norm_k", "k_norm_und_for_gen")
    parts = [layer.input_layernorm, layer.post_attention_layernorm, layer.mlp]
    return parts + [part for name in names if (part := getattr(attention, name)) is not None]


def generation_parts(layer: Any) -> list[nn.Module]:
    names = ("add_q_proj", "add_k_proj", "add_v_proj", "to_add_out", "norm_added_q", "norm_added_k")
    parts = [layer.input_layernorm_moe_gen, layer.post_attention_layernorm_moe_gen]
    return [*parts, layer.mlp_moe_gen, *(getattr(layer.self_attn, name) for name in names)]


def run_text_layer(
    layer: Any, hidden: Tensor, rotation: Rotation, *, last: bool
) -> tuple[Tensor, Tensor]:
    """The layer's output, and its keys and values stacked."""
    attention, normed = layer.self_attn, layer.input_layernorm(hidden)
    heads = (-1, attention.head_dim)
    keys = attention.norm_k(attention.to_k(normed).unflatten(1, heads))
    values = attention.to_v(normed).unflatten(1, heads)
    own_keys = shared_keys = rotation.apply(keys)
    if attention.k_norm_und_for_gen is not None:
        shared_keys = rotation.apply(attention.k_norm_und_for_gen(keys))
    # Nothing reads the last layer's output.
    if not last:
        queries = rotation.apply(attention.norm_q(attention.to_q(normed).unflatten(1, heads)))
        hidden = hidden + attention.to_out(_attend(queries, own_keys, values, causal=True))
        hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))
    return hidden, torch.stack([shared_keys, values])


def run_generation_layer(layer: Any, hidden: Tensor, rotation: Rotation, *texts: Tensor) -> Tensor:
    """With several prompts' keys and values, `hidden` has an equal run of rows for each."""
    attention, normed = layer.self_attn, layer.input_layernorm_moe_gen(hidden)
    heads = (-1, attention.head_dim)
    queries = attention.norm_added_q(attention.add_q_proj(normed).unflatten(1, heads))
    keys = attention.norm_added_k(attention.add_k_proj(normed).unflatten(1, heads))
    values = attention.add_v_proj(normed).unflatten(1, heads)
    queries, keys = rotation.apply(queries), rotation.apply(keys)
    runs = zip(texts, *(each.chunk(len(texts)) for each in (queries, keys, values)), strict=True)
    attended = [_attend_with_text(*run) for run in runs]
    hidden = hidden + attention.to_add_out(attended[0] if len(texts) == 1 else torch.cat(attended))
    return hidden + layer.mlp_moe_gen(layer.post_attention_layernorm_moe_gen(hidden))


def _attend_with_text(text: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return _attend(queries, torch.cat([text[0], keys]), torch.cat([text[1], values]), causal=False)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, *, causal: bool) -> Tensor:
    if queries.is_mps:
        by_head = (each.transpose(0, 1)[None] for each in (queries, keys, values))
        return attend_in_chunks(*by_head, causal=causal)[0].transpose(0, 1).flatten(1)
    # FP16 is for GPUs before Ampere. They have no fused kernel for grouped heads, and torch's
    # fallback holds every pair of tokens in memory.
    grouped = queries.dtype != torch.float16
    if not grouped:
        group = queries.shape[1] // keys.shape[1]
        keys, values = (each.repeat_interleave(group, dim=1) for each in (keys, values))
    attended = dispatch_attention_fn(
        queries[None], keys[None], values[None], is_causal=causal, enable_gqa=grouped
    )
    return attended[0].flatten(1)
