"""Watch a camera with no page, and hand each answer to a program."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from typing import Any

from cosmos_demo.answers.schema import InvalidAnswer
from cosmos_demo.catalog import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Observed
from cosmos_demo.media.camera import Camera
from cosmos_demo.run import Events, RunContext
from cosmos_demo.workflows.ask import AskOptions, check_question, data_in
from cosmos_demo.workflows.checks import check_range
from cosmos_demo.workflows.feeds import MOST_FRAMES, SharedCamera
from cosmos_demo.workflows.report import reply_record
from cosmos_demo.workflows.watch import Watcher

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class WatchRequest:
    # A stream's address can hold a password.
    source: str = field(repr=False)
    question: str
    options: AskOptions
    # The least time from the start of one answer to the start of the next, in seconds.
    every: float = 0.0
    # None goes on for ever.
    count: int | None = None
    # Do not ask for a short answer.
    as_written: bool = False

    def __post_init__(self) -> None:
        check_question(self.question)
        check_range("The time between answers", self.every, 0, 24 * 3600)
        check_range("The number of answers", self.count, 1, 10**9, whole=True)
        check_range("The number of frames", self.options.max_frames, 1, MOST_FRAMES, whole=True)
        if self.source.isdecimal():
            problem = f"A camera is not named by a number such as {self.source[:9]}."
            raise UserError(problem, "Give a device such as /dev/video0.")


def watch_camera(
    manager: Manager,
    request: WatchRequest,
    start: Callable[[Callable[[RunContext], None]], Events],
) -> Generator[Event, None, None]:
    """An `Observed` for each answer, and `Progress` in between. `start` runs the work.

    The next answer is begun only when the caller comes back for it, so none ever waits to be read.
    """
    camera, is_wanted = SharedCamera(Camera(request.source)), threading.Event()
    is_wanted.set()

    def work(run: RunContext) -> None:
        options, due = request.options, 0.0
        if manager.hosts(Reasoner):
            manager.reasoner(options.model)  # A wrong name must not have to wait for the camera.
        with camera.opened() as feed:
            watcher = Watcher(
                manager,
                feed,
                request.question,
                options,
                as_written=request.as_written,
                fails_early=True,
            )
            for _ in islice(count(), request.count and int(request.count)):
                while not is_wanted.wait(_POLL_SECONDS):
                    run.check()
                is_wanted.clear()
                run.stop.wait(max(0, due - time.monotonic()))
                due = time.monotonic() + request.every
                run.emit(watcher.next_answer(run))

    with closing(start(work)) as events:
        for event in events:
            yield event
            if isinstance(event, Observed):
                is_wanted.set()


def watch_record(request: WatchRequest, observed: Observed) -> dict[str, Any]:
    """The form of `watch --json`. Keys may be added, but never removed."""
    age, data, error = time.monotonic() - observed.seen_at, None, None
    if request.options.schema:
        try:
            data = data_in(observed.done, request.options.schema)
        except InvalidAnswer as invalid:
            error = str(invalid)
    return {
        "time": (datetime.now(UTC) - timedelta(seconds=age)).isoformat(timespec="milliseconds"),
        "age_seconds": round(age, 3),
        "yes": observed.yes,
        "data": data,
        "error": error,
        **reply_record(request.question, observed.done, ()),
    }
