"""Runs a Cosmos3OmniTransformer's own weights on a batch; its stock forward takes one sample."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import Cosmos3OmniTransformer
from torch import Tensor, nn
from torch.nn import functional

Rotation = tuple[Tensor, Tensor]

# The longest caption. One length for all keeps the number of compiled shapes down.
TEXT_LENGTH = 20


def layer_matrices(transformer: Cosmos3OmniTransformer) -> list[nn.Parameter]:
    """The generation tower's matrices."""
    return [
        weight
        for name, weight in transformer.layers.named_parameters()
        if weight.ndim == 2 and ("add_" in name or "moe_gen" in name)
    ]


def predict(
    transformer: Cosmos3OmniTransformer,
    token_ids: Sequence[Sequence[int]],
    latents: Tensor,
    sigma: Tensor,
    is_noisy: Tensor,
) -> Tensor:
    """The velocity for latents laid out as [clip, frame, row, column, channel]."""
    count, frames, rows, columns, _ = latents.shape
    grid = (frames, rows // 2, columns // 2)
    patches = latents.view(count, frames, grid[1], 2, grid[2], 2, -1).transpose(3, 4)
    noisy_clock = clock(transformer, sigma) * is_noisy[..., None]
    vision = transformer.proj_in(patches.flatten(4).flatten(2, 3)) + noisy_clock[:, :, None]
    places = torch.cartesian_prod(*map(torch.arange, grid))
    velocity = transformer.proj_out(
        run_layers(transformer, token_ids, vision.flatten(1, 2), places, TEXT_LENGTH)
    )
    return velocity.view(patches.shape).transpose(3, 4).reshape(latents.shape)


def clock(transformer: Cosmos3OmniTransformer, sigma: Tensor) -> Tensor:
    """What is added to each clip's noisy tokens, as [clip, 1, feature]."""
    timesteps = transformer.time_proj(1000 * sigma * transformer.config.timestep_scale)
    return transformer.time_embedder(timesteps)[:, None]


def run_layers(
    transformer: Cosmos3OmniTransformer,
    token_ids: Sequence[Sequence[int]],
    vision: Tensor,
    places: Tensor,
    text_length: int,
) -> Tensor:
    """The last features of `vision`, [clip, token, feature], at `places`, [token, time/row/column].

    There is a prompt for each clip, or one for them all.
    """
    lengths = torch.tensor([len(ids) for ids in token_ids])
    padded = torch.tensor([[*ids, *[0] * (text_length - len(ids))] for ids in token_ids])
    text_positions = torch.arange(text_length)
    is_earlier = text_positions <= text_positions[:, None]
    # Each clip's time axis carries on from the end of its own prompt.
    positions = places.T[:, None].repeat(1, len(token_ids), 1)
    positions[0] += lengths[:, None] + transformer.config.unified_3d_mrope_temporal_modality_margin
    visible = functional.pad(text_positions < lengths[:, None], (0, len(places)), value=True)

    text = transformer.embed_tokens(padded).to(vision.dtype)
    text_turn = transformer.rotary_emb(text_positions[None], "cpu", vision.dtype)
    vision_turn = transformer.rotary_emb(positions, "cpu", vision.dtype)

    for layer in transformer.layers:
        attention, normed = layer.self_attn, _norm(layer.input_layernorm, text)
        keys = _turned_heads(attention.to_k(normed), attention.norm_k, text_turn)
        values = attention.to_v(normed).view_as(keys)
        vision = _vision_layer(layer, vision, vision_turn, keys, values, visible)
        # Nothing reads the text after the last layer's keys and values.
        if layer is not transformer.layers[-1]:
            queries = _turned_heads(attention.to_q(normed), attention.norm_q, text_turn)
            text = text + attention.to_out(_attend(queries, keys, values, is_earlier))
            text = text + layer.mlp(_norm(layer.post_attention_layernorm, text))
    return _norm(transformer.norm_moe_gen, vision)


@torch.compile(dynamic=False)
def _vision_layer(
    layer: Any,
    vision: Tensor,
    turn: Rotation,
    text_keys: Tensor,
    text_values: Tensor,
    visible: Tensor,
) -> Tensor:
    attention, normed = layer.self_attn, _norm(layer.input_layernorm_moe_gen, vision)
    queries = _turned_heads(attention.add_q_proj(normed), attention.norm_added_q, turn)
    keys = _turned_heads(attention.add_k_proj(normed), attention.norm_added_k, turn)
    text_keys, text_values = (
        part.expand(len(vision), -1, -1, -1) for part in (text_keys, text_values)
    )
    values = torch.cat([text_values, attention.add_v_proj(normed).view_as(keys)], 1)
    keys = torch.cat([text_keys, keys], 1)
    attended = _attend(queries, keys, values, visible[:, None, None])
    vision = vision + attention.to_add_out(attended)
    return vision + layer.mlp_moe_gen(_norm(layer.post_attention_layernorm_moe_gen, vision))


def _norm(norm: Any, features: Tensor) -> Tensor:
    scale = (features.square().mean(-1, keepdim=True) + norm.eps).rsqrt()
    return features * scale * norm.weight.to(features.dtype)


def _turned_heads(projected: Tensor, norm: Any, turn: Rotation) -> Tensor:
    heads = _norm(norm, projected.unflatten(-1, (-1, len(norm.weight))))
    cos, sin = (part[:, :, None] for part in turn)
    first, second = heads.chunk(2, -1)
    return heads * cos + torch.cat([-second, first], -1) * sin


def _attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    # At these sizes, torch's own CPU attention is several times slower to differentiate.
    scores = queries.transpose(1, 2) @ keys.permute(0, 2, 3, 1) * queries.shape[-1] ** -0.5
    weights = (scores + torch.where(visible, 0, -1e4).to(scores.dtype)).softmax(-1)
    return (weights @ values.transpose(1, 2)).transpose(1, 2).flatten(2)
