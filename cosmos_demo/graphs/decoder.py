"""A reasoner's language model: new tokens and the past in, logits and the new rows out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from cosmos_demo.graphs.layers import (
    Heads,
    Linear,
    Rotation,
    attention,
    feed_forward,
    fp8_linear,
    linear,
    rms_norm,
)
from cosmos_demo.graphs.writer import Value, writing


def cache_row(config: Any) -> tuple[int, int, int, int]:
    """One token's keys and values. With tokens first, any run of them is contiguous."""
    text = config.text_config
    return text.num_hidden_layers, 2, text.num_key_value_heads, text.head_dim


def deepstack_levels(config: Any) -> int:
    return len(getattr(config.vision_config, "deepstack_visual_indexes", ()))


def write_decoder(
    path: Path,
    model: Any,
    dtype: torch.dtype,
    largest_inputs: Mapping[str, float],
    report: Callable[[float], None],
) -> None:
    """The Linears named in `largest_inputs`, under the model's layers, are written in FP8."""
    text, language = model.config.text_config, model.get_decoder()
    heads = Heads(text.num_attention_heads, text.num_key_value_heads, text.head_dim)
    row, levels = cache_row(model.config), deepstack_levels(model.config)
    largest = {language.layers.get_submodule(name): size for name, size in largest_inputs.items()}

    def apply(inputs: Value, layer: Any) -> Value:
        return (
            fp8_linear(inputs, layer, largest[layer]) if layer in largest else linear(inputs, layer)
        )

    with writing(path, dtype) as graph:
        hidden = graph.input("embeddings", ["new", text.hidden_size])
        angles = (graph.input(name, ["new", heads.width]) for name in ("cos", "sin"))
        rotation = Rotation.of(next(angles), next(angles), heads.width)
        past = graph.input("past", ["past", *row])
        deepstack = graph.input("deepstack", ["new", levels, text.hidden_size]) if levels else None
        mask = _causal_mask(hidden, past, heads.queries // heads.keys)
        new_rows = []
        for number, layer in enumerate(language.layers):
            report(number / len(language.layers))
            normed = rms_norm(hidden, layer.input_layernorm)
            queries, keys, values = _project(normed, layer.self_attn, heads, rotation, apply)
            new_rows.append(graph.stack([keys, values], 1))
            earlier = past.pick(number, axis=1)
            keys = graph.join([earlier.pick(0, axis=1), keys], 0)
            values = graph.join([earlier.pick(1, axis=1), values], 0)
            hidden += apply(attention(queries, keys, values, heads, mask), layer.self_attn.o_proj)
            normed = rms_norm(hidden, layer.post_attention_layernorm)
            hidden += feed_forward(normed, layer.mlp, text.hidden_act, apply)
            if deepstack and number < levels:
                hidden += deepstack.pick(number, axis=1)
        last = graph.node("Gather", hidden, _last_index(hidden))
        logits = linear(rms_norm(last, language.norm), model.lm_head).cast(torch.float32)
        graph.output("logits", logits, [1, text.vocab_size], torch.float32)
        graph.output("new_rows", graph.stack(new_rows, 1), ["new", *row])


def _project(
    normed: Value, parts: Any, heads: Heads, rotation: Rotation, apply: Linear
) -> tuple[Value, Value, Value]:
    queries = apply(normed, parts.q_proj).reshape(-1, heads.queries, heads.width)
    keys = apply(normed, parts.k_proj).reshape(-1, heads.keys, heads.width)
    values = apply(normed, parts.v_proj).reshape(-1, heads.keys, heads.width)
    if hasattr(parts, "q_norm"):
        queries, keys = rms_norm(queries, parts.q_norm), rms_norm(keys, parts.k_norm)
    return rotation.apply(queries), rotation.apply(keys), values


def _last_index(rows: Value) -> Value:
    return rows.length() + rows.graph.integers([-1])


def _causal_mask(new: Value, past: Value, repeats: int) -> Value:
    graph, start = new.graph, past.length()
    end, step = start + new.length(), graph.integers(1)
    own_places = graph.join([graph.node("Range", start, end, step)] * repeats, 0)
    places = graph.node("Range", graph.integers(0), end, step)
    later = graph.node("Greater", places.reshape(1, 1, 1, -1), own_places.reshape(1, 1, -1, 1))
    return graph.node("Where", later, graph.number(-torch.inf), graph.number(0))
