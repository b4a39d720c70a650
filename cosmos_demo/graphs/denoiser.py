"""A generator's generation tower, with its weights still packed, fed by the text cache."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from cosmos_demo.graphs.layers import Heads, Rotation, attention, feed_forward, linear, rms_norm
from cosmos_demo.graphs.writer import OPSET_WITH_FP4, writing


def write_denoiser(
    path: Path, transformer: Any, dtype: torch.dtype, report: Callable[[float], None]
) -> None:
    config, layers = transformer.config, transformer.layers
    heads = Heads(config.num_attention_heads, config.num_key_value_heads, config.head_dim)
    with writing(path, dtype, OPSET_WITH_FP4) as graph:
        hidden = graph.input("latents", ["latents", config.hidden_size])
        angles = (graph.input(name, ["latents", heads.width]) for name in ("cos", "sin"))
        rotation = Rotation.of(next(angles), next(angles), heads.width)
        text = graph.input("text", [len(layers), 2, "text", heads.keys, heads.width])
        # The text is padded, and the latents that follow it are not.
        latents_mask = graph.node("Expand", graph.number(0), hidden.length().reshape(1))
        mask = graph.join([graph.input("text_mask", ["text"]), latents_mask], 0)
        for number, layer in enumerate(layers):
            report(number / len(layers))
            normed, parts = rms_norm(hidden, layer.input_layernorm_moe_gen), layer.self_attn
            queries = linear(normed, parts.add_q_proj).reshape(-1, heads.queries, heads.width)
            keys = linear(normed, parts.add_k_proj).reshape(-1, heads.keys, heads.width)
            values = linear(normed, parts.add_v_proj).reshape(-1, heads.keys, heads.width)
            queries = rotation.apply(rms_norm(queries, parts.norm_added_q))
            keys = rotation.apply(rms_norm(keys, parts.norm_added_k))
            prompt = text.pick(number)
            keys, values = (
                graph.join([prompt.pick(0), keys], 0),
                graph.join([prompt.pick(1), values], 0),
            )
            hidden += linear(attention(queries, keys, values, heads, mask), parts.to_add_out)
            normed = rms_norm(hidden, layer.post_attention_layernorm_moe_gen)
            hidden += feed_forward(normed, layer.mlp_moe_gen, config.hidden_act)
        graph.output("denoised", hidden, ["latents", config.hidden_size])
