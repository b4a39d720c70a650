"""What a check is given: the device, ways to measure on it, and ways to state a result."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks.gpu.results import Result
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import release_memory
from cosmos_demo.models.plan import TORCH_DTYPES, precisions
from cosmos_demo.units import format_bytes


class Skip(Exception):
    """The rest of a group cannot run on this machine. The message says why."""


@dataclass(frozen=True)
class Bench:
    hardware: Hardware
    # Tiny models, which prove that the code runs and is right. Their speed means nothing.
    tiny: bool
    # An empty folder, which is deleted afterwards.
    scratch: Path

    @property
    def device(self) -> str:
        return self.hardware.device

    @property
    def arithmetic(self) -> str:
        """What the app computes in here: bf16, fp16, or on a CPU fp32."""
        return next(iter(precisions(self.hardware)))

    @property
    def dtype(self) -> torch.dtype:
        return getattr(torch, TORCH_DTYPES[self.arithmetic])

    def synchronize(self) -> None:
        if self.device != "cpu":
            getattr(torch, self.device).synchronize()

    def seconds(self, work: Callable[[], object], repeats: int = 3) -> float:
        """The median time, after one call to warm up. Tiny models get a single call."""
        times = []
        for _ in range(1 if self.tiny else 1 + repeats):
            self.synchronize()
            started = time.perf_counter()
            work()
            self.synchronize()
            times.append(time.perf_counter() - started)
        return statistics.median(times[-repeats:])

    def bandwidth(self) -> float:
        """Bytes read and written a second, in a copy that no cache holds."""
        source = torch.ones(2**20 if self.tiny else 2**29, dtype=torch.uint8, device=self.device)
        target = torch.empty_like(source)
        return 2 * source.nbytes / self.seconds(lambda: target.copy_(source))

    def peak_bytes(self, work: Callable[[], object]) -> int | None:
        """The most that torch held during `work`, weights included. Only CUDA counts that."""
        if self.device != "cuda":
            work()
            return None
        release_memory()
        torch.cuda.reset_peak_memory_stats()
        work()
        return torch.cuda.max_memory_allocated()

    def at_most(self, measure: str, value: float, limit: float) -> Result:
        """An error or a count. Above its limit, or not a number, it fails the command."""
        verdict = "passed" if value <= limit else "failed"
        return Result(measure, f"{value:.3g}", f"{limit:g} or less", verdict, {"value": value})

    def speedup(
        self, measure: str, seconds: float, peer_seconds: float, target: float | None = None
    ) -> Result:
        """A missed target is reported, and does not fail the command."""
        ratio = peer_seconds / seconds
        shown = f"{ratio:.2f}× ({1000 * seconds:,.3f} ms against {1000 * peer_seconds:,.3f})"
        values = {"value": ratio, "seconds": seconds, "peer_seconds": peer_seconds}
        if target is None or self.tiny:
            return Result(measure, shown, values=values)
        return Result(
            measure, shown, f"{target:g}×", "met" if ratio >= target else "missed", values
        )

    def memory(self, measure: str, peak: int | None, estimate: int) -> Result:
        """A peak above the planner's estimate fails the command."""
        if peak is None:
            return Result(measure, "Only CUDA counts its memory.", verdict="skipped")
        verdict = "passed" if peak <= estimate else "failed"
        target = f"the planner's {format_bytes(estimate)}"
        values = {"value": float(peak), "estimate": float(estimate)}
        return Result(measure, format_bytes(peak), target, verdict, values)
