"""onnxruntime's own operators for a CPU: fused attention, an in-place cache and int8 products."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from onnx import helper
from torch import Tensor

from cosmos_demo.graphs import layers
from cosmos_demo.graphs.layers import Heads, biased, epsilon_of
from cosmos_demo.graphs.operators import Attend, Cache, Operators, Rotate
from cosmos_demo.graphs.writer import Value, Writer

_DOMAIN = "com.microsoft"
# By bits: how many neighbouring weights share a scale, at most.
_BLOCKS, _SMALLEST_BLOCK = {8: 128, 4: 32}, 32
# MatMulNBits then rounds its input to int8 too, a block at a time, and multiplies integers.
_INT8_ARITHMETIC = 4
# How many neighbouring channels are mixed before they are rounded.
_MIXED_CHANNELS = 64
_ROWS_AT_ONCE = 2048
_TINY = 1e-30


class InPlaceCache:
    """Each layer's keys and values are an input and an output, bound to the same memory."""

    def __init__(self, new: Value, heads: Heads) -> None:
        self._graph, self._heads = new.graph, heads
        # Both count the new tokens too.
        self._length = new.graph.input("length", [], torch.int32)
        self._last = new.graph.input("last", [1], torch.int32)

    def attend(self, layer: int, queries: Value, keys: Value, values: Value) -> Value:
        graph, heads = self._graph, self._heads
        shape: list[int | str] = [1, heads.keys, "capacity", heads.width]
        names = [f"keys_{layer}", f"values_{layer}"]
        attended = graph.node(
            "GroupQueryAttention",
            queries.reshape(1, -1, heads.queries * heads.width),
            *(part.reshape(1, -1, heads.keys * heads.width) for part in (keys, values)),
            *(graph.input(name, shape) for name in names),
            self._last,
            self._length,
            domain=_DOMAIN,
            num_heads=heads.queries,
            kv_num_heads=heads.keys,
        )
        for name in names:
            graph.proto.node[-1].output.append(f"new_{name}")
            graph.proto.output.append(helper.make_tensor_value_info(f"new_{name}", 1, None))
        return attended.reshape(-1, heads.queries * heads.width)

    def last_token(self, hidden: Value) -> Value:
        return self._graph.node("Gather", hidden, hidden.length() + self._graph.integers([-1]))

    def finish(self) -> None: ...


class CpuOperators(Operators):
    """A few channels of a transformer's activations are far larger than the rest, and would use up
    int8's range. So each quantized product first mixes neighbouring channels with a Hadamard
    matrix, whose inverse is folded into the weight.
    """

    def __init__(
        self,
        bits: int | None,
        vision_range: int | None = None,
        release: Callable[[Tensor], None] = lambda weight: None,
    ) -> None:
        """With no `bits`, weights stay in FP32. `release` gets each weight once it is written.

        With `vision_range`, the vision tower has one scale a row and weights up to that size, which
        is about twice as fast as blocks and less exact.
        """
        super().__init__(torch.float32)
        self._bits, self._vision_range, self._release = bits, vision_range, release
        # Several Linears share one input, which is prepared once.
        self._mixed = cache(_mixed)
        self._rounded = cache(lambda inputs, width: _rounded(self._mixed(inputs, width)))

    def linear(self, inputs: Value, layer: Any) -> Value:
        return self._in_blocks(inputs, layer, self._bits)

    def precise_linear(self, inputs: Value, layer: Any) -> Value:
        return self._in_blocks(inputs, layer, self._bits and 8)

    def vision_linear(self, inputs: Value, layer: Any) -> Value:
        if not (self._bits and self._vision_range):
            return self.precise_linear(inputs, layer)
        graph, weight = inputs.graph, _mixed_weight(layer.weight)
        self._release(layer.weight)
        codes, steps = self._rounded(inputs, layer.in_features)
        scales = weight.abs().amax(1).clamp(min=_TINY) / self._vision_range
        product = graph.node(
            "MatMulIntegerToFloat",
            codes,
            graph.constant((weight / scales[:, None]).round().to(torch.int8).T),
            graph.number(1),
            graph.constant(scales),
            graph.number(128, torch.uint8),
            domain=_DOMAIN,
        )
        return biased(product * steps, layer)

    def rms_norm(self, inputs: Value, layer: Any) -> Value:
        graph, epsilon = inputs.graph, epsilon_of(layer)
        weight = graph.weight(layer.weight)
        return graph.node("SimplifiedLayerNormalization", inputs, weight, axis=-1, epsilon=epsilon)

    def rotation(self, cos: Value, sin: Value, width: int) -> Rotate:
        # It looks angles up by position. Each token brings its own, so positions count from zero.
        graph = cos.graph
        tables = [graph.integers([0]), *(each.span(0, width // 2, axis=1) for each in (cos, sin))]

        def rotate(heads: Value, count: int) -> Value:
            batch = heads.reshape(1, -1, count * width)
            rotated = graph.node("RotaryEmbedding", batch, *tables, domain=_DOMAIN)
            return rotated.reshape(-1, count, width)

        return rotate

    def frame_attention(self, graph: Writer, heads: Heads) -> Attend:
        width = heads.queries * heads.width

        def attend(queries: Value, keys: Value, values: Value) -> Value:
            parts = (part.reshape(1, -1, width) for part in (queries, keys, values))
            node = graph.node("MultiHeadAttention", *parts, domain=_DOMAIN, num_heads=heads.queries)
            return node.reshape(-1, width)

        return attend

    def cache(self, new: Value, heads: Heads) -> Cache:
        return InPlaceCache(new, heads)

    def _in_blocks(self, inputs: Value, layer: Any, bits: int | None) -> Value:
        if bits is None:
            result = layers.linear(inputs, layer)
        else:
            graph, pieces = inputs.graph, []
            block = max(math.gcd(layer.in_features, _BLOCKS[bits]), _SMALLEST_BLOCK)
            for rows in layer.weight.split(_ROWS_AT_ONCE):
                pieces.append(quantize_blocks(_mixed_weight(rows), bits, block))
                self._release(rows)
            product = graph.node(
                "MatMulNBits",
                self._mixed(inputs, layer.in_features),
                *(graph.constant(torch.cat(part)) for part in zip(*pieces, strict=True)),
                domain=_DOMAIN,
                K=layer.in_features,
                N=layer.out_features,
                bits=bits,
                block_size=block,
                accuracy_level=_INT8_ARITHMETIC,
            )
            result = biased(product, layer)
        self._release(layer.weight)
        return result


def quantize_blocks(weight: Tensor, bits: int, block: int) -> tuple[Tensor, Tensor]:
    """Codes and scales in MatMulNBits' layout: a weight is `(code - 2 ** (bits - 1)) * scale`."""
    zero = 2 ** (bits - 1)
    blocks = torch.nn.functional.pad(weight.float(), (0, -weight.shape[1] % block))
    blocks = blocks.unflatten(1, (-1, block))
    low, high = blocks.amin(2), blocks.amax(2)
    # There is one more code below zero than above it, so the largest weight goes on that side.
    scales = torch.where(-low > high, low, high) / -zero
    codes = (blocks / scales[..., None]).nan_to_num_().round_().add_(zero).clamp_(0, 2 * zero - 1)
    codes = codes.to(torch.uint8)
    return (codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4), scales


def _mixed(inputs: Value, width: int) -> Value:
    mixing = _hadamard(width)
    return (inputs.reshape(-1, len(mixing)) @ inputs.graph.shared(mixing)).reshape(-1, width)


def _mixed_weight(weight: Tensor) -> Tensor:
    mixing = _hadamard(weight.shape[1])
    return (weight.float().unflatten(1, (-1, len(mixing))) @ mixing).flatten(1)


def _rounded(inputs: Value) -> tuple[Value, Value]:
    """Unsigned codes around 128, and each row's step."""
    graph = inputs.graph
    largest = graph.node("ReduceMax", graph.node("Abs", inputs), graph.integers([1]))
    steps = largest * graph.number(1 / 127) + graph.number(_TINY)
    zero = graph.number(128, torch.uint8)
    return graph.node("QuantizeLinear", inputs / steps, graph.number(1), zero), steps


@cache
def _hadamard(width: int) -> Tensor:
    """The largest, up to `_MIXED_CHANNELS`, that divides `width`. It is its own inverse."""
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(width, _MIXED_CHANNELS):
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / len(matrix) ** 0.5
