"""One preallocated buffer for the keys and values of every cached clip."""

from dataclasses import dataclass

import torch

_ROWS_MOVED_AT_ONCE = 256


@dataclass(eq=False)
class Span:
    start: int = 0
    length: int = 0


class KvBuffer:
    """Each clip's rows are contiguous, so an engine can read them in place.

    Clips are moved only when the one in use has no free rows after it.
    """

    def __init__(self, rows: torch.Tensor) -> None:
        self.rows = rows
        self._spans: list[Span] = []

    def open(self) -> Span:
        start = self._spans[-1].start + self._spans[-1].length if self._spans else 0
        self._spans.append(Span(start))
        return self._spans[-1]

    def close(self, span: Span) -> None:
        self._spans.remove(span)

    def past_and_next(self, span: Span, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows that `span` has, and the `count` free ones after them."""
        at = self._spans.index(span)
        if not self._has_room(at, count):
            self._gather_free_rows_after(at)
        assert self._has_room(at, count), "The clip cache keeps its clips within the buffer."
        end = span.start + span.length
        return self.rows[span.start : end], self.rows[end : end + count]

    def _has_room(self, at: int, count: int) -> bool:
        span, later = self._spans[at], self._spans[at + 1 :]
        return span.start + span.length + count <= (later[0].start if later else len(self.rows))

    def _gather_free_rows_after(self, at: int) -> None:
        low, high = 0, len(self.rows)
        for span in self._spans[: at + 1]:
            self._move(span, low)
            low += span.length
        for span in reversed(self._spans[at + 1 :]):
            high -= span.length
            self._move(span, high)

    def _move(self, span: Span, start: int) -> None:
        if start == span.start:
            return
        old, new = (
            self.rows[first : first + span.length].split(_ROWS_MOVED_AT_ONCE)
            for first in (span.start, start)
        )
        pieces = list(zip(old, new, strict=True))
        # In this order, no piece lands on one that has yet to move.
        for source, target in pieces if start < span.start else reversed(pieces):
            target.copy_(source.clone())
        span.start = start
