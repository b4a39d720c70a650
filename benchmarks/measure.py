"""Measure a function in a process of its own, and print results beside their targets."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil

Value = TypeVar("Value")


@dataclass(frozen=True)
class Measurement(Generic[Value]):
    value: Value
    cpu_seconds: float  # Summed over all threads.
    wall_seconds: float
    peak_bytes: int  # Of the whole process, imports included.


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def in_fresh_process(
    function: Callable[..., Value], *arguments: Any, prepare: Callable[[], object] | None = None
) -> Measurement[Value]:
    """Run `function(*arguments)` in a new interpreter, after an untimed `prepare()`.

    Everything passed and returned must pickle. An exception there is raised here.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, function, arguments, prepare).result()


def on_its_own_thread(function: Callable[..., Value], *arguments: Any) -> Value:
    """For torch work in a timed run, ours or a peer's.

    OpenMP keeps a team for each live thread that has used it, and with two teams on few cores it
    halves the speed of the second. A thread that ends takes its team with it.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def peak_memory_bytes() -> int:
    """The most resident memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":
        # getrusage would count what the parent held when it started this process.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def print_table(rows: Sequence[Row]) -> None:
    verdicts = {True: "met", False: "missed", None: ""}
    lines = [(row.measure, row.result, row.target, verdicts[row.met]) for row in rows]
    print_cells(("Measure", "Result", "Target", "Verdict"), lines)


def print_cells(header: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    """Print a Markdown table that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    for cells in (header, ["-" * width for width in widths], *lines):
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")


def _measure(
    function: Callable[..., Value], arguments: tuple[Any, ...], prepare: Callable[[], object] | None
) -> Measurement[Value]:
    if prepare:
        prepare()
    cpu, wall = time.process_time(), time.perf_counter()
    value = function(*arguments)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return Measurement(value, cpu, wall, peak_memory_bytes())
