"""Run a session's requests on threads that it can stop and wait for."""

import threading
from collections.abc import Callable
from contextlib import closing

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.run import ChildStop, Events, RunContext, stream_events
from cosmos_demo.workflows.report import progress_text


class Workers:
    def __init__(self, progress: Callable[[str], object] | None) -> None:
        self._progress = progress
        self._closed = threading.Event()
        self._threads: set[threading.Thread] = set()

    def run(self, work: Callable[[RunContext], None]) -> Events:
        """The events of `work`. Leaving them early stops it, without waiting."""

        def tracked(run: RunContext) -> None:
            ended = {thread for thread in self._threads.copy() if not thread.is_alive()}
            self._threads -= ended
            self._threads.add(threading.current_thread())
            run.check()
            work(run)

        stop, shown = _RequestStop(self._closed), ""
        try:
            with closing(stream_events(tracked, stop)) as events:
                for event in events:
                    text = progress_text(event) if isinstance(event, Progress) else shown
                    if self._progress and text != shown:
                        self._progress(shown := text)
                    yield event
        except Stopped:
            raise UserError("The session is closed.", "Open a new one.") from None

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads.copy():
            thread.join()


class _RequestStop(ChildStop):
    """Also set when the program ends, or Python would wait for a half-read stream to finish."""

    def __init__(self, closed: threading.Event) -> None:
        super().__init__(closed)
        self._caller = threading.current_thread()

    def is_set(self) -> bool:
        program_runs = threading.main_thread().is_alive() or self._caller.is_alive()
        return super().is_set() or not program_runs
