"""Write an ONNX graph, with its weights going straight to a file beside it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import onnx
import torch
from onnx import TensorProto, helper

TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float8_e4m3fn: TensorProto.FLOAT8E4M3FN,
    torch.int64: TensorProto.INT64,
    torch.int32: TensorProto.INT32,
    torch.int8: TensorProto.INT8,
    torch.uint8: TensorProto.UINT8,
}
# TensorRT 10.3, in JetPack 6, reads 21. FP4 needs 23.
OPSET, OPSET_WITH_FP4 = 21, 23
_MOST_INLINE_BYTES = 1024
_ALIGNMENT = 4096
Shape = Sequence[int | str]


@dataclass(frozen=True)
class Value:
    graph: "Writer"
    name: str

    def __add__(self, other: "Value") -> "Value":
        return self.graph.node("Add", self, other)

    def __mul__(self, other: "Value") -> "Value":
        return self.graph.node("Mul", self, other)

    def __truediv__(self, other: "Value") -> "Value":
        return self.graph.node("Div", self, other)

    def __matmul__(self, other: "Value") -> "Value":
        return self.graph.node("MatMul", self, other)

    def cast(self, dtype: torch.dtype) -> "Value":
        return self.graph.node("Cast", self, to=TYPES[dtype])

    def reshape(self, *shape: int) -> "Value":
        return self.graph.node("Reshape", self, self.graph.integers(shape))

    def permute(self, *order: int) -> "Value":
        return self.graph.node("Transpose", self, perm=order)

    def pick(self, index: int, axis: int = 0) -> "Value":
        return self.graph.node("Gather", self, self.graph.integers(index), axis=axis)

    def span(self, start: int, end: int, axis: int) -> "Value":
        return self.graph.node(
            "Slice", self, *(self.graph.integers([n]) for n in (start, end, axis))
        )

    def length(self) -> "Value":
        return self.graph.node("Shape", self).pick(0)


class Writer:
    def __init__(self, dtype: torch.dtype, weights_file: BinaryIO) -> None:
        self.dtype = dtype
        self.proto = onnx.GraphProto(name="graph")
        self._weights_file = weights_file
        self._integers: dict[Any, Value] = {}
        self._shared: dict[torch.Tensor, Value] = {}

    def input(self, name: str, shape: Shape, dtype: torch.dtype | None = None) -> Value:
        kind = TYPES[dtype or self.dtype]
        self.proto.input.append(helper.make_tensor_value_info(name, kind, shape))
        return Value(self, name)

    def output(
        self, name: str, value: Value, shape: Shape, dtype: torch.dtype | None = None
    ) -> None:
        kind = TYPES[dtype or self.dtype]
        self.proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, kind, shape))

    def node(self, kind: str, *inputs: Value, **attributes: Any) -> Value:
        name = f"{kind}_{len(self.proto.node)}"
        sources = [each.name for each in inputs]
        self.proto.node.append(helper.make_node(kind, sources, [name], name, **attributes))
        return Value(self, name)

    def join(self, values: Sequence[Value], axis: int) -> Value:
        return self.node("Concat", *values, axis=axis)

    def stack(self, values: Sequence[Value], axis: int) -> Value:
        return self.join([self.node("Unsqueeze", v, self.integers([axis])) for v in values], axis)

    def number(self, value: float, dtype: torch.dtype | None = None) -> Value:
        return self.constant(torch.tensor(value, dtype=dtype or self.dtype))

    def integers(self, values: int | Sequence[int]) -> Value:
        key = values if isinstance(values, int) else tuple(values)
        if key not in self._integers:
            self._integers[key] = self.constant(torch.tensor(values, dtype=torch.int64))
        return self._integers[key]

    def shared(self, tensor: torch.Tensor) -> Value:
        """A constant that is written once, however often this same tensor is asked for."""
        if tensor not in self._shared:
            self._shared[tensor] = self.constant(tensor)
        return self._shared[tensor]

    def weight(self, tensor: torch.Tensor) -> Value:
        return self.constant(tensor.to(self.dtype))

    def constant(self, tensor: torch.Tensor) -> Value:
        return self.raw(tensor, TYPES[tensor.dtype], tensor.shape)

    def raw(self, tensor: torch.Tensor, kind: int, shape: Sequence[int]) -> Value:
        """The bytes of `tensor`, to be read as `kind`."""
        content = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        name = f"constant_{len(self.proto.initializer)}"
        stored = self.proto.initializer.add(name=name, data_type=kind, dims=shape)
        if content.nbytes <= _MOST_INLINE_BYTES:
            stored.raw_data = content.tobytes()
            return Value(self, name)
        file = self._weights_file
        offset = file.seek(math.ceil(file.tell() / _ALIGNMENT) * _ALIGNMENT)
        file.write(content.data)
        stored.data_location = TensorProto.EXTERNAL
        place = {"location": Path(file.name).name, "offset": offset, "length": content.nbytes}
        for key, value in place.items():
            stored.external_data.add(key=key, value=str(value))
        return Value(self, name)


@contextmanager
def writing(path: Path, dtype: torch.dtype, opset: int = OPSET) -> Iterator[Writer]:
    with path.with_suffix(".weights").open("wb") as weights_file, torch.no_grad():
        writer = Writer(dtype, weights_file)
        yield writer
    opsets = [helper.make_opsetid("", opset)]
    version = helper.find_min_ir_version_for(opsets)
    extensions = {node.domain for node in writer.proto.node} - {""}
    opsets += [helper.make_opsetid(domain, 1) for domain in sorted(extensions)]
    model = helper.make_model(writer.proto, opset_imports=opsets, ir_version=version)
    path.write_bytes(model.SerializeToString())
