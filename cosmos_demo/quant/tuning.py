"""Choose how each packed Linear multiplies a few rows, by trying the kernels on this GPU."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from cosmos_demo.quant.fused_linear import FusedKernel, FusedLinear
from cosmos_demo.quant.kernels.choose import failure_summary, kernel_for

Timer = Callable[[Callable[[], object]], float]

_ROWS = (1, 2, 4, 8, 16)
_REPLAYS = 3
# Enough of a model's layers to overflow a GPU's cache, as decoding does.
_BYTES_TO_TIME = 2**27
_WORD_BYTES = 8
# The two paths add up in different orders, which shows beyond FP32's own rounding.
_LEAST_TOLERANCE = 1e-4

log = logging.getLogger(__name__)


def tune_linears(
    model: nn.Module, dtype: torch.dtype, report: Callable[[float], None] = lambda done: None
) -> None:
    """Call it once `model` is on its device. `report` gets the fraction done, and may raise."""
    groups = defaultdict(list)
    for linear in model.modules():
        if isinstance(linear, FusedLinear):
            groups[type(linear), linear.in_features, linear.out_features].append(linear)
    for done, linears in enumerate(groups.values()):
        report(done / len(groups))
        codes = linears[0].packed_tensors()[0]
        if codes.shape[-1] % _WORD_BYTES or kernel_for(codes.device, dtype).name != "triton":
            continue
        try:
            with torch.cuda.device_of(codes):
                fused = fastest_kernel(linears, dtype, seconds_in_a_graph)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton's compiler and CUDA each raise their own kinds.
            log.warning("The fused kernels do not run here (%s).", failure_summary(error))
            return
        for linear in linears:
            linear.fused = fused


@torch.no_grad()
def fastest_kernel(
    linears: Sequence[FusedLinear], dtype: torch.dtype, seconds: Timer
) -> FusedKernel | None:
    """For Linears of one kind and shape. None if no kernel is both right and a gain."""
    from cosmos_demo.quant.kernels import matvec

    first, codes = linears[0], linears[0].packed_tensors()[0]
    timed = linears[: 1 + _BYTES_TO_TIME // codes.nbytes]
    noise = torch.randn(_ROWS[-1], first.in_features, generator=torch.Generator().manual_seed(0))
    inputs = noise.to(codes.device, dtype)

    def fused_seconds(multiply: Callable[..., Tensor], rows: int) -> float:
        return seconds(lambda: [multiply(inputs[:rows], *each.packed_tensors()) for each in timed])

    def dequantizing_seconds(rows: int) -> float:
        linear = nn.functional.linear
        return seconds(lambda: [linear(inputs[:rows], each.dequantize()) for each in timed])

    candidates = [partial(matvec.multiply, tile) for tile in matvec.TILES]
    right = [multiply for multiply in candidates if _agrees(multiply, first, inputs[:2])]
    if len(right) < len(candidates):
        log.warning("A fused kernel gave wrong results for %s on this GPU, and is not used.", first)
    if not right:
        return None
    best, chosen = min(right, key=lambda multiply: fused_seconds(multiply, 1)), None
    for rows in _ROWS:
        if fused_seconds(best, rows) >= dequantizing_seconds(rows):
            break
        chosen = FusedKernel(best, rows)
    return chosen


def seconds_in_a_graph(work: Callable[[], object]) -> float:
    """The GPU's time alone. Launching these kernels from Python takes longer than running them."""
    stream, graph = _stream_on(torch.cuda.current_device()), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()  # Whatever is compiled or set up at a first call must not be captured.
        # Other threads may ask CUDA for its free memory meanwhile.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            work()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(_REPLAYS + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    marks[-1].synchronize()
    return min(start.elapsed_time(end) for start, end in pairwise(marks)) / 1000


@cache
def _stream_on(device: int) -> torch.cuda.Stream:
    """cuBLAS keeps a workspace for each stream, which torch may free with a graph captured there.

    So this is always the same one, and from another of torch's pools than a reasoner's stream.
    """
    return torch.cuda.Stream(device, priority=-1)


def _agrees(multiply: Callable[..., Tensor], linear: FusedLinear, inputs: Tensor) -> bool:
    expected = nn.functional.linear(inputs, linear.dequantize()).float()
    error = (multiply(inputs, *linear.packed_tensors()).float() - expected).norm()
    tolerance = max(2 * torch.finfo(inputs.dtype).eps, _LEAST_TOLERANCE)
    return bool(error <= tolerance * expected.norm())
