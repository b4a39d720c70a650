"""Single products on onnxruntime, which show what this CPU's int8 kernels can do."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from cosmos_demo.backends.onnx.session import Session
from cosmos_demo.graphs.cpu_operators import CpuOperators
from cosmos_demo.graphs.writer import Value, writing

_WIDTH = 64


@cache
def has_wide_sums() -> bool:
    """Whether int8 products are summed in 32 bits, as with VNNI and on Arm.

    Plain AVX2 and AVX-512 add pairs in 16 bits first, which the largest values overflow.
    """
    weight = torch.eye(_WIDTH)[:1].repeat(_WIDTH, 1)  # Mixing makes every value the largest.
    product = _product(CpuOperators(8, vision_range=127).vision_linear, weight, weight)
    return bool((product() - 1).abs().max() < 0.05)


def int8_products(weight: Tensor, inputs: Tensor) -> list[Callable[[], Tensor]]:
    """To be timed: as in a prompt, for one token, and in the vision tower."""
    operators = CpuOperators(8, vision_range=64)
    ways = ((operators.linear, inputs), (operators.linear, inputs[:1]))
    return [_product(way, weight, rows) for way, rows in (*ways, (operators.vision_linear, inputs))]


def _product(
    linear: Callable[[Value, Any], Value], weight: Tensor, inputs: Tensor
) -> Callable[[], Tensor]:
    height, width = weight.shape
    layer = SimpleNamespace(weight=weight, bias=None, in_features=width, out_features=height)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with writing(path := Path(folder, "product.onnx"), torch.float32) as graph:
            graph.output("y", linear(graph.input("x", ["rows", width]), layer), ["rows", height])
        session = Session(path)
    binding, result = session.binding(), torch.empty(len(inputs), height)
    binding.bind({"x": inputs}, {"y": result})

    def run() -> Tensor:
        session.run(binding)
        return result

    return run
