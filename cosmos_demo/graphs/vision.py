"""A reasoner's vision tower, for one frame.

Attention never crosses frames, and all that depends on a frame's grid comes in as an input, so
one graph serves every size. Its output has the deepstack levels first and the tokens last.
"""

from pathlib import Path

import torch

from cosmos_demo.graphs.layers import Heads, activation, feed_forward, layer_norm, linear
from cosmos_demo.graphs.operators import Attend, Operators, Rotate
from cosmos_demo.graphs.writer import Value, writing
from cosmos_demo.models.reasoners.adapter import Block, Merger, VisionTower
from cosmos_demo.run import Report


def write_vision(path: Path, tower: VisionTower, operators: Operators, report: Report) -> None:
    width, values_in_a_patch = tower.patch_embedding.weight.flatten(1).shape
    heads, levels, rotate = Heads(tower.heads, tower.heads, width // tower.heads), [], None
    with writing(path, operators.dtype) as graph:
        patches = graph.input("patches", ["patches", values_in_a_patch])
        hidden = linear(patches, tower.patch_embedding) + graph.input("places", ["patches", width])
        if tower.rotary:
            shape: list[int | str] = ["patches", heads.width]
            cos, sin = (graph.input(name, shape, torch.float32) for name in ("cos", "sin"))
            rotate = operators.rotation(cos, sin, heads.width)
        attend = operators.frame_attention(graph, heads)
        for number, block in enumerate(tower.blocks):
            report(number / len(tower.blocks))
            hidden += _self_attention(hidden, block, heads, rotate, attend, operators)
            normed = layer_norm(hidden, block.mlp_norm)
            hidden += feed_forward(normed, block.mlp, tower.activation, operators.vision_linear)
            if number in tower.deepstack:
                levels.append(_merge(hidden, tower.deepstack[number], operators))
        hidden = layer_norm(hidden, tower.final_norm) if tower.final_norm else hidden
        levels.append(_merge(hidden, tower.merger, operators))
        shape = ["tokens", len(levels), tower.merger.linears[-1].out_features]
        graph.output("features", graph.stack(levels, 1), shape)


def _self_attention(
    hidden: Value,
    block: Block,
    heads: Heads,
    rotate: Rotate | None,
    attend: Attend,
    operators: Operators,
) -> Value:
    normed = layer_norm(hidden, block.attention_norm)
    parts = [operators.vision_linear(normed, layer) for layer in block.projections]
    if len(parts) == 1:
        together = parts[0].reshape(-1, 3, heads.queries * heads.width)
        parts = [together.pick(part, axis=1) for part in range(3)]
    queries, keys, values = (part.reshape(-1, heads.queries, heads.width) for part in parts)
    if rotate:
        queries, keys = (
            rotate(part.cast(torch.float32), heads.queries).cast(operators.dtype)
            for part in (queries, keys)
        )
    return operators.vision_linear(attend(queries, keys, values), block.output)


def _merge(patches: Value, merger: Merger, operators: Operators) -> Value:
    first, *others = merger.linears
    if merger.norm and not merger.norm_after_joining:
        patches = layer_norm(patches, merger.norm)
    tokens = patches.reshape(-1, first.in_features)
    if merger.norm and merger.norm_after_joining:
        tokens = layer_norm(tokens, merger.norm)
    tokens = operators.precise_linear(tokens, first)
    for layer in others:
        tokens = operators.precise_linear(activation(tokens, "gelu"), layer)
    return tokens
