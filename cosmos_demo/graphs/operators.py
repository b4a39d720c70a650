"""The parts of a reasoner's graphs that each runtime wants in a form of its own.

This class writes standard ONNX, in the patterns that TensorRT fuses.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from cosmos_demo.graphs import layers
from cosmos_demo.graphs.layers import Heads
from cosmos_demo.graphs.writer import Value

# Takes and gives token × head × width.
Rotate = Callable[[Value, int], Value]


class Cache:
    """The past comes in as one tensor, and the new tokens' rows go out."""

    def __init__(self, new: Value, heads: Heads, layer_count: int) -> None:
        self._graph, self._heads = new.graph, heads
        self._row = (layer_count, 2, heads.keys, heads.width)
        self._past = new.graph.input("past", ["past", *self._row])
        self._mask = _causal_mask(new, self._past, heads.queries // heads.keys)
        self._new_rows: list[Value] = []

    def attend(self, layer: int, queries: Value, keys: Value, values: Value) -> Value:
        graph, earlier = self._graph, self._past.pick(layer, axis=1)
        self._new_rows.append(graph.stack([keys, values], 1))
        keys = graph.join([earlier.pick(0, axis=1), keys], 0)
        values = graph.join([earlier.pick(1, axis=1), values], 0)
        return layers.attention(queries, keys, values, self._heads, self._mask)

    def finish(self) -> None:
        self._graph.output("new_rows", self._graph.stack(self._new_rows, 1), ["new", *self._row])


class Operators:
    def __init__(self, dtype: torch.dtype, fp8_inputs: Mapping[Any, float] | None = None) -> None:
        """The Linears in `fp8_inputs` are written in FP8, for inputs up to that size."""
        self.dtype = dtype
        self._fp8_inputs = fp8_inputs or {}

    def linear(self, inputs: Value, layer: Any) -> Value:
        if layer in self._fp8_inputs:
            return layers.fp8_linear(inputs, layer, self._fp8_inputs[layer])
        return layers.linear(inputs, layer)

    def precise_linear(self, inputs: Value, layer: Any) -> Value:
        """For the few Linears whose errors reach the answer directly: mergers and the head."""
        return layers.linear(inputs, layer)

    def vision_linear(self, inputs: Value, layer: Any) -> Value:
        return layers.linear(inputs, layer)

    def rms_norm(self, inputs: Value, layer: Any) -> Value:
        return layers.rms_norm(inputs, layer)

    def rotation(self, cos: Value, sin: Value, width: int) -> Rotate:
        rotation = layers.Rotation.of(cos, sin, width)
        return lambda heads, count: rotation.apply(heads)

    def attention(self, queries: Value, keys: Value, values: Value, heads: Heads) -> Value:
        return layers.attention(queries, keys, values, heads)

    def cache(self, new: Value, heads: Heads, layer_count: int) -> Cache:
        return Cache(new, heads, layer_count)


def _causal_mask(new: Value, past: Value, repeats: int) -> Value:
    graph, start = new.graph, past.length()
    end, step = start + new.length(), graph.integers(1)
    own_places = graph.join([graph.node("Range", start, end, step)] * repeats, 0)
    places = graph.node("Range", graph.integers(0), end, step)
    later = graph.node("Greater", places.reshape(1, 1, 1, -1), own_places.reshape(1, 1, -1, 1))
    return graph.node("Where", later, graph.number(-torch.inf), graph.number(0))
