"""The bytes that a packed layer moves for one row, against a dense BF16 layer. It needs no GPU.

The kernels run in Triton's interpreter, which is given every address that they load and store.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.measure import Row, print_table
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.fused_linear import FusedKernel
from cosmos_demo.quant.weight import pack

# Reason2-2B's keys. Its other layers are larger, so the input and the output count for less.
SHAPE = (1024, 2048)
TARGETS = {"FP8": 0.55, "NVFP4": 0.35}


def main() -> None:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it once, as it is imported.
    rows = []
    for name, (distinct, requested) in traffic(SHAPE).items():
        measure, target = f"{name}: bytes moved for one row, against dense BF16", TARGETS[name]
        rows.append(Row(measure, f"{distinct:.3f}", f"{target} or less", distinct <= target))
        rows.append(Row("The same, if no cache held the input row", f"{requested:.3f}"))
    print_table(rows)


def traffic(shape: tuple[int, int]) -> dict[str, tuple[float, float]]:
    """For each format, as shares of the dense layer's: distinct bytes, and with repeats."""
    from cosmos_demo.quant.kernels import matvec

    weight, inputs = torch.randn(shape).bfloat16(), torch.randn(1, shape[1]).bfloat16()
    dense, _ = bytes_moved(partial(torch.nn.functional.linear, inputs, weight))
    layers = {"FP8": Fp8Linear(weight, None, torch.bfloat16), "NVFP4": PackedLinear(pack(weight))}
    shares = {}
    for name, layer in layers.items():
        layer.fused = FusedKernel(partial(matvec.multiply, matvec.TILES[0]), 1)
        distinct, requested = bytes_moved(partial(layer, inputs))
        shares[name] = distinct / dense, requested / dense
    return shares


def bytes_moved(work: Callable[[], object]) -> tuple[int, int]:
    """By torch's operations and by Triton's kernels: distinct ones, and with repeats."""
    from triton.runtime import interpreter

    native, executor = interpreter._interpreter, interpreter.GridExecutor
    accesses: dict[int, list[np.ndarray]] = {size: [] for size in (1, 2, 4, 8)}

    class Watched:
        def load(self, addresses: Any, mask: Any, other: Any, dtype: Any) -> Any:
            accesses[np.dtype(dtype).itemsize].append(addresses[mask])
            return native.load(addresses, mask, other, dtype)

        def store(self, addresses: Any, values: Any, mask: Any) -> None:
            accesses[values.itemsize].append(addresses[mask])
            native.store(addresses, values, mask)

    with (
        patch.object(interpreter, "_interpreter", Watched()),
        # The interpreter would copy its arguments to the CPU and back, where they are already.
        patch.object(executor, "_init_args_hst", lambda _, *arguments: arguments),
        patch.object(executor, "_restore_args_dev"),
        _TorchTraffic() as in_torch,
    ):
        work()
    seen = {size: np.concatenate(each) for size, each in accesses.items() if each}
    distinct = sum(size * len(np.unique(each)) for size, each in seen.items())
    requested = sum(size * len(each) for size, each in seen.items())
    return in_torch.bytes + distinct, in_torch.bytes + requested


class _TorchTraffic(TorchDispatchMode):
    bytes = 0

    def __torch_dispatch__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        result = function(*arguments, **options or {})
        if not function.is_view and "empty" not in function.__name__:
            tensors = [each for each in (*arguments, result) if isinstance(each, torch.Tensor)]
            self.bytes += sum(each.nbytes for each in tensors)
        return result


if __name__ == "__main__":
    main()
