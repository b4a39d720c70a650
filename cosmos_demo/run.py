"""The context of a piece of work, and the thread that it runs on.

Gradio resumes a generator on any thread, or abandons it. So no lock and no thread-local torch
mode may be held across a yield: the work holds them, and only events cross over.
"""

import contextvars
import math
import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from cosmos_demo.errors import Stopped
from cosmos_demo.events import Emit, Event, Note, Progress

_POLL_SECONDS = 0.2

Result = TypeVar("Result")
Events = Generator[Event, None, None]
# Takes the fraction done, and raises `Stopped` once the work should end.
Report = Callable[[float], None]


class PageStop(threading.Event):
    """A page's stop flag. Reloading the page sets it too, and that must not cancel a download."""

    cancels_downloads = False

    def cancel_downloads(self) -> None:
        self.cancels_downloads = True
        self.set()


class ChildStop(threading.Event):
    """Stops one step of longer work, and is also set whenever its parent is."""

    def __init__(self, parent: threading.Event) -> None:
        super().__init__()
        self._parent = parent

    def is_set(self) -> bool:
        return super().is_set() or self._parent.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        """Setting the parent wakes nobody who waits here, so this polls."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.is_set() and (left := deadline - time.monotonic()) > 0:
            super().wait(min(left, _POLL_SECONDS))
        return self.is_set()


@dataclass(frozen=True)
class RunContext:
    """Where work sends its events, and how it learns that it should stop."""

    emit: Emit = lambda event: None
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def stopped(self) -> bool:
        return self.stop.is_set()

    @property
    def cancels_downloads(self) -> bool:
        return self.stopped and getattr(self.stop, "cancels_downloads", True)

    def check(self) -> None:
        check(self.stop)

    def note(self, text: str) -> None:
        self.emit(Note(text))

    def progress(self, stage: str, fraction: float | None = None, detail: str = "") -> None:
        self.emit(Progress(stage, fraction, detail))

    def reporter(self, stage: str) -> Report:
        def report(fraction: float) -> None:
            self.check()
            self.progress(stage, fraction)

        return report

    def child(self) -> "RunContext":
        """For a step that can be stopped without stopping this work."""
        return replace(self, stop=ChildStop(self.stop))

    def outlasting_reloads(self) -> "RunContext":
        """For work that is done once, like a download: only a real Stop ends it."""
        return replace(self, stop=_OnceCancelled(self))

    def emitting_to(self, emit: Emit) -> "RunContext":
        return replace(self, emit=emit)


class _OnceCancelled(threading.Event):
    def __init__(self, run: RunContext) -> None:
        super().__init__()
        self._run = run

    def is_set(self) -> bool:
        return self._run.cancels_downloads


def check(stop: threading.Event) -> None:
    if stop.is_set():
        raise Stopped


def stream_events(
    work: Callable[[RunContext], object], stop: threading.Event | None = None
) -> Events:
    """Run `work` on a thread, yield its events and raise its error. Leaving early stops it."""
    mailbox: queue.SimpleQueue[Event | BaseException | None] = queue.SimpleQueue()
    run = RunContext(mailbox.put, stop or threading.Event())

    def main() -> None:
        try:
            work(run)
        except BaseException as error:
            mailbox.put(error)
        else:
            mailbox.put(None)

    # ZeroGPU finds whose quota to charge in the caller's context.
    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=(main,), name="cosmos-demo-work")
    thread.start()
    ended = False
    try:
        while not ended:
            try:
                # With no timeout, Ctrl-C could not interrupt the wait on Windows.
                item = mailbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            ended = item is None or isinstance(item, BaseException)
            if isinstance(item, BaseException):
                raise item
            if item is not None:
                yield item
    finally:
        if ended:
            thread.join()
        else:
            run.stop.set()


class ComputeThread:
    """One long-lived thread for the models' work, which it takes one call at a time.

    torch keeps cuBLAS workspaces, cuDNN plans and OpenMP workers for each thread. A new thread for
    each request would build them again, and lose what was warmed up.
    """

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        weakref.finalize(self, self._calls.put, None)

    def call(self, work: Callable[[], Result]) -> Result:
        if threading.current_thread() is threading.main_thread():
            # It lives as long, Ctrl-C reaches only it, and ZeroGPU must load on it.
            return work()
        with self._starting:
            # Not an executor's thread, which refuses work once the main thread has ended.
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(
                    target=_take_calls, args=(self._calls,), name="cosmos-demo-compute", daemon=True
                )
                self._thread.start()
        future: Future[Result] = Future()
        self._calls.put(partial(contextvars.copy_context().run, _settle, future, work))
        return future.result()


def _take_calls(calls: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while call := calls.get():
        call()
        del call  # It would keep its models in memory until the next one.


def _settle(future: Future[Result], work: Callable[[], Result]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def part_of(report: Report, start: float, end: float) -> Report:
    """Reports a step that fills the range from `start` to `end` of longer work."""
    return lambda done: report(start + (end - start) * done)
