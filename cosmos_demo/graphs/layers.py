"""The layers that the graphs share. Sequences are the first axis, and there is no batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from onnx import TensorProto

from cosmos_demo.errors import UserError
from cosmos_demo.graphs.writer import Value
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import LARGEST_FP8
from cosmos_demo.quant.layout import BLOCK

Linear = Callable[[Value, Any], Value]


class Heads(NamedTuple):
    queries: int
    keys: int
    width: int


class Rotation(NamedTuple):
    cos: Value
    sin: Value
    width: int

    @staticmethod
    def of(cos: Value, sin: Value, width: int) -> "Rotation":
        return Rotation(cos.reshape(-1, 1, width), sin.reshape(-1, 1, width), width)

    def apply(self, heads: Value) -> Value:
        graph, half = heads.graph, self.width // 2
        first, second = heads.span(0, half, axis=2), heads.span(half, self.width, axis=2)
        return heads * self.cos + graph.join([graph.node("Neg", second), first], 2) * self.sin


def linear(inputs: Value, layer: Any) -> Value:
    if isinstance(layer, PackedLinear):
        return biased(_nvfp4_product(inputs, layer), layer)
    # Qwen's patch embedding is a convolution whose kernel is the whole patch.
    return biased(inputs @ inputs.graph.weight(layer.weight.flatten(1).T), layer)


def fp8_linear(inputs: Value, layer: Any, largest_input: float) -> Value:
    """TensorRT multiplies in FP8 only where both sides are explicitly quantized."""
    graph, weight = inputs.graph, layer.weight.float()
    input_scale, weight_scale = (
        (torch.tensor(largest) / LARGEST_FP8).clamp(min=2**-24).to(graph.dtype)
        for largest in (largest_input, float(weight.abs().max()))
    )
    codes = (weight / weight_scale.float()).clamp(-LARGEST_FP8, LARGEST_FP8).to(torch.float8_e4m3fn)
    scale, zero = graph.constant(input_scale), graph.number(0, torch.float8_e4m3fn)
    rounded = graph.node("QuantizeLinear", inputs, scale, zero)
    restored = graph.node("DequantizeLinear", graph.constant(codes.T), graph.constant(weight_scale))
    return biased(graph.node("DequantizeLinear", rounded, scale) @ restored, layer)


def rms_norm(inputs: Value, layer: Any) -> Value:
    graph, wide = inputs.graph, inputs.cast(torch.float32)

    mean_square = graph.node("ReduceMean", wide * wide, graph.integers([-1]))
    size = graph.node("Sqrt", mean_square + graph.number(epsilon_of(layer), torch.float32))
    return (wide * graph.node("Reciprocal", size)).cast(graph.dtype) * graph.weight(layer.weight)


def epsilon_of(norm: Any) -> float:
    return float(norm.eps if hasattr(norm, "eps") else norm.variance_epsilon)


def layer_norm(inputs: Value, layer: Any) -> Value:
    graph = inputs.graph
    weights = graph.weight(layer.weight), graph.weight(layer.bias)
    return graph.node("LayerNormalization", inputs, *weights, epsilon=layer.eps)


def activation(inputs: Value, name: str) -> Value:
    graph = inputs.graph
    match name:
        case "silu":
            return inputs * graph.node("Sigmoid", inputs)
        case "relu2":
            positive = graph.node("Relu", inputs)
            return positive * positive
        case "gelu":
            return graph.node("Gelu", inputs)
        case "gelu_pytorch_tanh":
            return graph.node("Gelu", inputs, approximate="tanh")
    raise UserError(f"The activation {name!r} cannot be exported.", "Use the torch backend.")


def feed_forward(inputs: Value, mlp: Any, kind: str, apply: Linear = linear) -> Value:
    if hasattr(mlp, "gate_proj"):
        gate = activation(apply(inputs, mlp.gate_proj), kind)
        return apply(gate * apply(inputs, mlp.up_proj), mlp.down_proj)
    first, second = (part for part in mlp.children() if hasattr(part, "in_features"))
    return apply(activation(apply(inputs, first), kind), second)


def attention(queries: Value, keys: Value, values: Value, heads: Heads, mask: Value) -> Value:
    """In the pattern that TensorRT fuses. Each takes token × head × width.

    The query heads that share a key head are laid end to end, so no key is ever repeated. The mask
    has one value for each key.
    """
    graph = queries.graph
    queries = (queries * graph.number(heads.width**-0.5)).permute(1, 0, 2)
    keys, values = (each.reshape(1, -1, heads.keys, heads.width) for each in (keys, values))
    scores = queries.reshape(1, heads.keys, -1, heads.width) @ keys.permute(0, 2, 3, 1)
    weights = graph.node("Softmax", scores + mask.reshape(1, 1, 1, -1), axis=-1)
    attended = (weights @ values.permute(0, 2, 1, 3)).reshape(heads.queries, -1, heads.width)
    return attended.permute(1, 0, 2).reshape(-1, heads.queries * heads.width)


def _nvfp4_product(inputs: Value, layer: PackedLinear) -> Value:
    """The checkpoint's bytes already are ONNX's FP4, which also has the low four bits first."""
    graph = inputs.graph
    codes = graph.raw(layer.codes, TensorProto.FLOAT4E2M1, (layer.out_features, layer.in_features))
    scales = graph.node(
        "DequantizeLinear",
        graph.constant(layer.scales.view(torch.float8_e4m3fn)),
        graph.constant(layer.global_scale_bits.view(torch.float32)),
    )
    weight = graph.node("DequantizeLinear", codes, scales, axis=1, block_size=BLOCK)
    if layer.input_scale is not None:
        inputs = inputs * graph.weight(layer.input_scale)
    return graph.node("Gemm", inputs, weight.cast(graph.dtype), transB=1)


def biased(product: Value, layer: Any) -> Value:
    return product if layer.bias is None else product + product.graph.weight(layer.bias)
