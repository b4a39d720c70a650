"""The packed Linears' kernels, against dense Linears and against writing the weight out."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.results import Result
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.quant import PackedLinear, kernel_for
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.fused_linear import FusedLinear
from cosmos_demo.quant.tensor_cores import MOST_ERROR, TensorCoreLinear
from cosmos_demo.quant.tuning import seconds_in_a_graph, tune_linears
from cosmos_demo.quant.weight import pack

SECONDS = 35
# The outputs and inputs of the Linears in one of Reason2-2B's 28 layers.
_LAYER = [*[(2048, 2048), (1024, 2048), (6144, 2048)] * 2, (2048, 6144)]


def run(bench: Bench) -> Iterator[Result]:
    torch.manual_seed(0)
    kernel = kernel_for(bench.device, bench.dtype)
    yield Result("The kernel that unpacks NVFP4", f"{kernel.name}. {kernel.reason}")
    shapes = [(32, 64)] if bench.tiny else _LAYER * 28
    dense = [_dense(bench, *shape) for shape in shapes]
    rows = {width: _noise(bench, 1, width) for _, width in shapes}
    dense_seconds = _token_seconds(bench, dense, rows)
    for name in ("FP8", "NVFP4"):
        packed = [
            Fp8Linear(each.weight, None, bench.dtype)
            if name == "FP8"
            else PackedLinear(pack(each.weight), dtype=bench.dtype)
            for each in dense
        ]
        yield from _one_row(bench, name, packed, rows, dense_seconds)
    del dense, packed
    for precision in TENSOR_CORES:
        yield from _tensor_cores(bench, precision)


def _one_row(
    bench: Bench,
    name: str,
    linears: Sequence[FusedLinear],
    rows: dict[int, Tensor],
    dense_seconds: float,
) -> Iterator[Result]:
    def outputs() -> Tensor:
        return torch.cat([each(rows[each.in_features]) for each in linears], dim=1).float()

    expected, unpacking_seconds = outputs(), _token_seconds(bench, linears, rows)
    tune_linears(nn.ModuleList(linears), bench.dtype)
    if kernel_for(bench.device, bench.dtype).name != "triton":
        yield Result(f"{name}: the fused kernels", "They need Triton on a GPU.", verdict="skipped")
        return
    unfused = sum(each.fused is None for each in linears)
    yield bench.at_most(f"{name}: Linears left without a fused kernel", unfused, 0)
    error = float((outputs() - expected).norm() / expected.norm())
    limit = 2 * torch.finfo(bench.dtype).eps
    yield bench.at_most(f"{name}: error of the fused kernels", error, limit)
    seconds, measure = _token_seconds(bench, linears, rows), f"{name}: a token's Linears"
    yield bench.speedup(f"{measure}, against dense", seconds, dense_seconds, 1)
    yield bench.speedup(f"{measure}, against unpacking", seconds, unpacking_seconds)
    read = sum(part.nbytes for each in linears for part in each.packed_tensors())
    share = read / seconds / bench.bandwidth()
    yield Result(f"{measure}, share of the bandwidth", f"{share:.0%}", values={"value": share})


def _tensor_cores(bench: Bench, precision: str) -> Iterator[Result]:
    """At the size of Nano's MLP, for both branches of a 720p picture."""
    measure = f"A Linear on {precision.upper()} tensor cores"
    # A CPU can multiply in FP8 too.
    if not (
        bench.hardware.has_tensor_cores(precision) or (precision, bench.device) == ("fp8", "cpu")
    ):
        yield Result(measure, "This device has none.", verdict="skipped")
        return
    tokens, outputs, inputs = (8, 32, 64) if bench.tiny else (1840, 12288, 4096)
    dense, rows = _dense(bench, outputs, inputs), _noise(bench, tokens, inputs)
    narrow = TensorCoreLinear(dense, precision)
    narrow(rows)
    assert narrow.error is not None
    yield bench.at_most(f"{measure}: error", narrow.error, MOST_ERROR[precision])
    seconds, dense_seconds = (bench.seconds(partial(each, rows)) for each in (narrow, dense))
    yield bench.speedup(f"{measure}, against dense", seconds, dense_seconds, 1)


def _token_seconds(
    bench: Bench, linears: Sequence[nn.Linear | FusedLinear], rows: dict[int, Tensor]
) -> float:
    def work() -> None:
        for linear in linears:
            linear(rows[linear.in_features])

    return seconds_in_a_graph(work) if bench.device == "cuda" else bench.seconds(work)


def _dense(bench: Bench, outputs: int, inputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias=False, device=bench.device, dtype=bench.dtype)
    return linear.requires_grad_(False)


def _noise(bench: Bench, *shape: int) -> Tensor:
    return torch.randn(shape, device=bench.device, dtype=bench.dtype)
