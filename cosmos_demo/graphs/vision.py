"""A reasoner's vision tower, for one frame.

Attention never crosses frames, and all that depends on a frame's grid comes in as an input, so
one graph serves every size. Its output has the deepstack levels first and the tokens last.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import vision_utils

from cosmos_demo.graphs.layers import Heads, Rotation, attention, feed_forward, layer_norm, linear
from cosmos_demo.graphs.writer import Value, Writer, writing

Report = Callable[[float], None]


def write_vision(path: Path, model: Any, dtype: torch.dtype, report: Report) -> None:
    with writing(path, dtype) as graph:
        levels = (_qwen if _is_qwen(model) else _siglip)(graph, model.model, report)
        shape: list[int | str] = ["tokens", len(levels), model.config.text_config.hidden_size]
        graph.output("features", graph.stack(levels, 1), shape)


def grid_inputs(model: Any, height: int, width: int, dtype: torch.dtype) -> dict[str, Tensor]:
    """The graph's other inputs, for frames of so many patches."""
    tower, grid = model.model.visual, torch.tensor([[1, height, width]])
    merge = tower.spatial_merge_size
    if not _is_qwen(model):
        embeddings, side = tower.embeddings, tower.embeddings.position_embedding_size
        table = embeddings.position_embedding.weight.reshape(side, side, -1)
        return {"places": embeddings.resize_positional_embeddings(table, grid, merge).to(dtype)}
    corners, shares = vision_utils.get_vision_interpolation_indices_and_weights(
        grid,
        num_grid_per_side=tower.num_grid_per_side,
        mode=tower.interpolation_mode,
        align_corners=tower.interpolation_align_corners,
        spatial_merge_size=merge,
    )
    places = (tower.pos_embed(corners) * shares[:, :, None]).sum(1)
    cos, sin = tower.rotary_emb(places, vision_utils.get_vision_position_ids(grid, merge))
    return {"places": places.to(dtype), "cos": cos, "sin": sin}


def _is_qwen(model: Any) -> bool:
    return hasattr(model.model.visual, "blocks")


def _embed(graph: Writer, projection: Any) -> Value:
    width, values_in_a_patch = projection.weight.flatten(1).shape
    patches = graph.input("patches", ["patches", values_in_a_patch])
    return linear(patches, projection) + graph.input("places", ["patches", width])


def _qwen(graph: Writer, model: Any, report: Report) -> list[Value]:
    tower, config = model.visual, model.visual.config
    heads = Heads(config.num_heads, config.num_heads, config.hidden_size // config.num_heads)
    hidden, levels = _embed(graph, tower.patch_embed.proj), []
    angles = (graph.input(name, ["patches", heads.width], torch.float32) for name in ("cos", "sin"))
    rotation = Rotation.of(next(angles), next(angles), heads.width)
    for number, block in enumerate(tower.blocks):
        report(number / len(tower.blocks))
        all_three = linear(layer_norm(hidden, block.norm1), block.attn.qkv)
        all_three = all_three.reshape(-1, 3, heads.queries, heads.width)
        queries, keys = (
            rotation.apply(all_three.pick(part, axis=1).cast(torch.float32)).cast(graph.dtype)
            for part in (0, 1)
        )
        attended = attention(queries, keys, all_three.pick(2, axis=1), heads)
        hidden += linear(attended, block.attn.proj)
        hidden += feed_forward(layer_norm(hidden, block.norm2), block.mlp, config.hidden_act)
        if number in tower.deepstack_visual_indexes:
            merger = tower.deepstack_merger_list[tower.deepstack_visual_indexes.index(number)]
            levels.append(_merge(hidden, merger))
    return [*levels, _merge(hidden, tower.merger)]


def _siglip(graph: Writer, model: Any, report: Report) -> list[Value]:
    tower, config = model.visual, model.visual.config
    count = config.num_attention_heads
    heads = Heads(count, count, config.hidden_size // count)
    hidden = _embed(graph, tower.embeddings.patch_embedding)
    for number, layer in enumerate(tower.encoder.layers):
        report(number / len(tower.encoder.layers))
        normed, parts = layer_norm(hidden, layer.layer_norm1), layer.self_attn
        queries, keys, values = (
            linear(normed, projection).reshape(-1, count, heads.width)
            for projection in (parts.q_proj, parts.k_proj, parts.v_proj)
        )
        hidden += linear(attention(queries, keys, values, heads), parts.out_proj)
        hidden += feed_forward(layer_norm(hidden, layer.layer_norm2), layer.mlp, config.hidden_act)
    return [_merge(layer_norm(hidden, tower.post_layernorm), model.projector)]


def _merge(patches: Value, merger: Any) -> Value:
    if merger.use_postshuffle_norm:
        patches = patches.reshape(-1, merger.hidden_size)
    merged = layer_norm(patches, merger.norm).reshape(-1, merger.hidden_size)
    return feed_forward(merged, merger, "gelu")
