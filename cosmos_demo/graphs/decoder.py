"""A reasoner's language model: new tokens and the cache in, the last token's logits out."""

from pathlib import Path
from typing import Any

import torch

from cosmos_demo.graphs.layers import Heads, feed_forward
from cosmos_demo.graphs.operators import Operators
from cosmos_demo.graphs.writer import writing
from cosmos_demo.run import Report


def cache_row(config: Any) -> tuple[int, int, int, int]:
    """The shape of one token's keys and values."""
    text = config.text_config
    return text.num_hidden_layers, 2, text.num_key_value_heads, text.head_dim


def deepstack_levels(config: Any) -> int:
    return len(getattr(config.vision_config, "deepstack_visual_indexes", ()))


def write_decoder(path: Path, model: Any, operators: Operators, report: Report) -> None:
    text, language = model.config.text_config, model.get_decoder()
    heads = Heads(text.num_attention_heads, text.num_key_value_heads, text.head_dim)
    levels, linear, rms_norm = deepstack_levels(model.config), operators.linear, operators.rms_norm
    with writing(path, operators.dtype) as graph:
        hidden = graph.input("embeddings", ["new", text.hidden_size])
        cos, sin = (graph.input(name, ["new", heads.width]) for name in ("cos", "sin"))
        rotate = operators.rotation(cos, sin, heads.width)
        cache = operators.cache(hidden, heads)
        deepstack = graph.input("deepstack", ["new", levels, text.hidden_size]) if levels else None
        for number, layer in enumerate(language.layers):
            report(number / len(language.layers))
            normed, parts = rms_norm(hidden, layer.input_layernorm), layer.self_attn
            queries = linear(normed, parts.q_proj).reshape(-1, heads.queries, heads.width)
            keys = linear(normed, parts.k_proj).reshape(-1, heads.keys, heads.width)
            values = linear(normed, parts.v_proj).reshape(-1, heads.keys, heads.width)
            if hasattr(parts, "q_norm"):
                queries, keys = rms_norm(queries, parts.q_norm), rms_norm(keys, parts.k_norm)
            queries, keys = rotate(queries, heads.queries), rotate(keys, heads.keys)
            hidden += linear(cache.attend(number, queries, keys, values), parts.o_proj)
            normed = rms_norm(hidden, layer.post_attention_layernorm)
            hidden += feed_forward(normed, layer.mlp, text.hidden_act, linear)
            if deepstack and number < levels:
                hidden += deepstack.pick(number, axis=1)
        last = cache.last_token(hidden)
        logits = operators.precise_linear(rms_norm(last, language.norm), model.lm_head)
        graph.output("logits", logits.cast(torch.float32), [1, text.vocab_size], torch.float32)
        cache.finish()
