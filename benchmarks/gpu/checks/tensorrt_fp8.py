"""TensorRT's FP8 reasoner against the stock model in 16 bits."""

from collections.abc import Iterator

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.checks.tensorrt import check_reasoner
from benchmarks.gpu.results import Result

SECONDS = 60
# FP8's own rounding can hide a wrong mask or position. The 16-bit engine's check finds those.
_MOST_ERROR = 0.4


def run(bench: Bench) -> Iterator[Result]:
    return check_reasoner(bench, "fp8", _MOST_ERROR)
