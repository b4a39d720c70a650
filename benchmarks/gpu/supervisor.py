"""Run groups of checks within a time budget, whichever of them hangs or crashes."""

import multiprocessing
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.gpu.results import Result
from benchmarks.gpu.worker import Finished, Ready, work

_LATE = Result("The rest", "It ran out of time.", verdict="failed")
_CRASHED = Result("The rest", "Its process ended abruptly.", verdict="failed")


class NoGpu(Exception):
    """Full-size models were asked for, on a CPU."""


@dataclass
class Outcome:
    machine: dict[str, str] = field(default_factory=dict)
    # By the group's module.
    results: dict[str, list[Result]] = field(default_factory=dict)


def run_groups(modules: Sequence[str], tiny: bool, budget: float) -> Outcome:
    """A group may use all the time that is not kept for those after it."""
    outcome, waiting, end = Outcome(), list(modules), time.monotonic() + budget
    while waiting:
        with _worker(waiting, tiny) as worker:
            ready = _receive(worker, end)
            if not isinstance(ready, Ready):
                outcome.results |= {name: [ready] for name in waiting}
                break
            outcome.machine = ready.machine
            if ready.machine["device"] == "cpu" and not tiny:
                raise NoGpu
            worker_ends = False
            while waiting and not worker_ends:
                name, left = waiting.pop(0), end - time.monotonic()
                print(f"Running {name}", file=sys.stderr, flush=True)
                own, later = ready.seconds[name], sum(ready.seconds[each] for each in waiting)
                # When time is short, all give up the same share of theirs.
                kept = min(later, left * later / (own + later)) if own else 0
                outcome.results[name], worker_ends = _collect(worker, end - kept)
    return outcome


def _collect(worker: Connection, deadline: float) -> tuple[list[Result], bool]:
    """One group's results, and whether the next group needs a new worker."""
    results = []
    while not isinstance(message := _receive(worker, deadline), Finished):
        results.append(message)
        if message in (_LATE, _CRASHED):
            return results, True
    return results, message.worker_ends


def _receive(worker: Connection, deadline: float) -> Any:
    try:
        return worker.recv() if worker.poll(max(0, deadline - time.monotonic())) else _LATE
    except (EOFError, OSError):
        return _CRASHED


@contextmanager
def _worker(modules: Sequence[str], tiny: bool) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    with TemporaryDirectory(prefix="cosmos-demo-gpu-") as scratch, ours:
        process = context.Process(target=work, args=(theirs, list(modules), tiny, Path(scratch)))
        process.start()
        theirs.close()
        try:
            yield ours
        finally:
            process.kill()
            process.join()
