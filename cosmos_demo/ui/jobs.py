"""Work that runs on a thread of its own while a page polls it, and so outlasts the page."""

import contextvars
import threading
from contextlib import closing
from typing import Any

from cosmos_demo.errors import Stopped
from cosmos_demo.events import Event, Progress
from cosmos_demo.profiles import Profile
from cosmos_demo.run import Events
from cosmos_demo.ui.failures import describe_failure, shown_progress


class Job:
    """A subclass keeps what it needs of the other events, in `apply`."""

    def __init__(self, profile: Profile) -> None:
        self.running = True
        self._profile = profile
        self._progress = Progress("Starting")
        self._stopped = False
        self._error: dict[str, str] | None = None

    def start(self, events: Events) -> None:
        # ZeroGPU finds whose quota to charge in the caller's context.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._follow, events), name="page-job").start()

    def apply(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._progress = event

    def view(self) -> dict[str, Any]:
        """Call this before reading anything else: once it says `running` is false, all is final."""
        if not self.running:
            return {"running": False, "stopped": self._stopped, "error": self._error}
        progress = self._progress
        status = shown_progress(progress, self._profile)
        return {"running": True, "status": status, "fraction": progress.fraction}

    def _follow(self, events: Events) -> None:
        try:
            with closing(events):
                for event in events:
                    self.apply(event)
        except Stopped:
            self._stopped = True
        except Exception as failure:
            self._error = describe_failure(failure, self._profile)
        finally:
            self.running = False
