"""Limit how often streamed events redraw the page."""

import time

from cosmos_demo.events import Answer, Event, Progress, Thought

# Each redraw costs the server and the browser time that a model on the CPU could use.
_SECONDS_BETWEEN_REDRAWS = 0.33


class Throttle:
    def __init__(self) -> None:
        self._last_kind: object = None
        self._last_time = 0.0

    def is_due(self, event: Event) -> bool:
        """Always the first of its kind; after that, a few a second."""
        kind = event.stage if isinstance(event, Progress) else type(event)
        frequent = isinstance(event, Thought | Answer) or (
            isinstance(event, Progress) and event.fraction not in (None, 1)
        )
        now = time.monotonic()
        if (
            frequent
            and kind == self._last_kind
            and now < self._last_time + _SECONDS_BETWEEN_REDRAWS
        ):
            return False
        self._last_kind, self._last_time = kind, now
        return True
