"""What the device itself can do, which is the ceiling for every other figure."""

from collections.abc import Iterator

import torch

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.results import Result

SECONDS = 5


def run(bench: Bench) -> Iterator[Result]:
    bandwidth = bench.bandwidth()
    yield Result("Memory bandwidth", f"{bandwidth / 1e9:,.0f} GB/s", values={"value": bandwidth})
    side = 128 if bench.tiny else 4096
    matrix = torch.randn(side, side, device=bench.device, dtype=bench.dtype)
    flops = 2 * side**3 / bench.seconds(lambda: matrix @ matrix)
    measure = f"Matrix products in {bench.arithmetic.upper()}"
    yield Result(measure, f"{flops / 1e12:,.3g} TFLOP/s", values={"value": flops})
