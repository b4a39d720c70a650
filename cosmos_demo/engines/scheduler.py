"""Limit the queue, and run one request at a time in the order in which they came."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cosmos_demo.errors import Outage, Stopped
from cosmos_demo.events import Event, Progress
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of

_POLL_SECONDS = 0.1


class QueueLimit:
    """Refuses a request when `most` are already running or waiting."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._lock = threading.Lock()
        self._inside = 0

    @contextmanager
    def entering(self) -> Iterator[None]:
        with self._lock:
            if self._inside >= self.most:
                problem = f"The app is busy: {self.most} requests are in line."
                raise Outage(problem, "Please try again in a moment.")
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1


@dataclass(eq=False)
class Ticket:
    """A request's place in the queue."""

    # From general to particular: the model, then the clip.
    subject: tuple[str, ...]
    run: RunContext
    # Work that nobody waits for yet: a model loaded at launch, a clip encoded on upload.
    # A request for anything else stops it.
    background: bool = False
    # It only loads a model. Requests for that model see its progress as they wait.
    loads: bool = False
    progress: Progress | None = None

    def helps(self, other: "Ticket") -> bool:
        return (self.background or self.loads) and other.subject[
            : len(self.subject)
        ] == self.subject


class Scheduler:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[Ticket] = []

    @contextmanager
    def turn(self, ticket: Ticket) -> Iterator[RunContext]:
        """Wait until `ticket` is first. Requests that it helps see the given context's progress."""

        def emit(event: Event) -> None:
            if isinstance(event, Progress):
                ticket.progress = event
            ticket.run.emit(event)

        self._join(ticket)
        try:
            self._wait(ticket)
            yield ticket.run.emitting_to(emit)
        finally:
            with self._changed:
                self._queue.remove(ticket)
                self._changed.notify_all()

    def _join(self, ticket: Ticket) -> None:
        with self._changed:
            if not ticket.background:
                for other in self._queue:
                    if other.background and not other.helps(ticket):
                        other.run.stop.set()
            elif any(not other.background for other in self._queue):
                raise Stopped
            self._queue.append(ticket)

    def _wait(self, ticket: Ticket) -> None:
        shown = None
        with self._changed:
            while place := self._queue.index(ticket):
                ticket.run.check()
                first = self._queue[0]
                if first.helps(ticket):
                    progress = first.progress
                else:
                    progress = Progress("Waiting", detail=f"{count_of(place, 'request')} ahead")
                if progress and progress != shown:
                    ticket.run.emit(shown := progress)
                self._changed.wait(_POLL_SECONDS)
        ticket.run.check()
