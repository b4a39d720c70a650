"""The parts of a reasoner's graphs that each runtime wants in a form of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import torch

from cosmos_demo.graphs import layers
from cosmos_demo.graphs.layers import Heads
from cosmos_demo.graphs.paged_cache import PagedCache
from cosmos_demo.graphs.writer import Value, Writer

# Each takes token × head × width. `Rotate` gives the same, and `Attend` gives token × hidden.
Rotate = Callable[[Value, int], Value]
Attend = Callable[[Value, Value, Value], Value]


class Cache(Protocol):
    def attend(self, layer: int, queries: Value, keys: Value, values: Value) -> Value: ...

    def last_token(self, hidden: Value) -> Value: ...

    def finish(self) -> None: ...


class Operators(ABC):
    """The defaults are standard ONNX."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def linear(self, inputs: Value, layer: Any) -> Value:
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

    @abstractmethod
    def frame_attention(self, graph: Writer, heads: Heads) -> Attend: ...

    @abstractmethod
    def cache(self, new: Value, heads: Heads) -> Cache: ...


class TensorRtOperators(Operators):
    """For inputs that are padded, so that an engine meets few shapes."""

    def __init__(
        self, dtype: torch.dtype, page_tokens: int, fp8_inputs: Mapping[Any, float] | None = None
    ) -> None:
        """The Linears in `fp8_inputs` are written in FP8, for inputs up to that size."""
        super().__init__(dtype)
        self._page_tokens, self._fp8_inputs = page_tokens, fp8_inputs or {}

    def linear(self, inputs: Value, layer: Any) -> Value:
        if layer in self._fp8_inputs:
            return layers.fp8_linear(inputs, layer, self._fp8_inputs[layer])
        return layers.linear(inputs, layer)

    def frame_attention(self, graph: Writer, heads: Heads) -> Attend:
        mask = graph.input("mask", ["patches"])
        return lambda queries, keys, values: layers.attention(queries, keys, values, heads, mask)

    def cache(self, new: Value, heads: Heads) -> Cache:
        return PagedCache(new, heads, self._page_tokens)
