"""Tell one visitor at a screen from the next, and forget each without waiting to be told."""

import threading
import time
from dataclasses import dataclass

import gradio as gr

from cosmos_demo.ui.calls import Message, number_in
from cosmos_demo.ui.shutdown import Shutdown
from cosmos_demo.ui.visits import Visit, Visits

_SECONDS_BETWEEN_SWEEPS = 1
# The page polls every second, and normally ends a visit itself.
_SPARE_SECONDS = 3


@dataclass
class _Visitor:
    number: int
    visit: Visit


class KioskVisitors:
    """Each page counts its visitors, and sends the count with every poll."""

    def __init__(self, visits: Visits, idle_seconds: float) -> None:
        self._visits = visits
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._by_page: dict[str | None, _Visitor] = {}

    def visit_of(self, message: Message, request: gr.Request) -> Visit | None:
        """None for a late message from a visitor who has gone."""
        number = number_in(message, "visitor")
        with self._lock:
            last = self._by_page.get(request.session_hash)
            if last and number < last.number:
                return None
            if last and number > last.number:
                self._visits.forget(last.visit)
            visit = self._visits.of(request)
            self._by_page[request.session_hash] = _Visitor(number, visit)
            return visit

    def keep_sweeping(self, shutdown: Shutdown) -> None:
        while not shutdown.wait(_SECONDS_BETWEEN_SWEEPS):
            self.sweep(time.monotonic())

    def sweep(self, now: float) -> None:
        """Forget the visitors of pages that have been closed or cut off for the idle time."""
        with self._lock:
            for page, visitor in self._by_page.copy().items():
                if now - visitor.visit.seen_at > self._idle_seconds + _SPARE_SECONDS:
                    self._visits.forget(self._by_page.pop(page).visit)
