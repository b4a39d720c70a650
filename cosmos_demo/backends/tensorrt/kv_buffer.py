"""One preallocated buffer for the keys and values of every cached clip."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_ROWS_MOVED_AT_ONCE = 256


@dataclass(eq=False)
class Span:
    start: int = 0
    length: int = 0

    @property
    def end(self) -> int:
        return self.start + self.length


class KvBuffer:
    """Pages of tokens, laid out as `graphs/paged_cache.py` reads them.

    Each clip's tokens follow one another. Clips are moved only when the one in use has no room
    after it. A token's row is layer × (key, value) × head × width.
    """

    def __init__(self, pages: int, page_tokens: int, row: tuple[int, ...], **place: Any) -> None:
        layers, _, heads, width = row
        # Zeros, since an engine multiplies what it masks by zero, and that must not give NaN.
        self._keys = torch.zeros(layers, pages, heads, width, page_tokens, **place)
        self._values = torch.zeros(layers, pages, heads, page_tokens, width, **place)
        # Each as page × token × layer × head × width.
        self._by_token = self._keys.permute(1, 4, 0, 2, 3), self._values.permute(1, 3, 0, 2, 4)
        self.page_tokens, self._capacity = page_tokens, pages * page_tokens
        self._spans: list[Span] = []

    def open(self) -> Span:
        self._spans.append(Span(self._spans[-1].end if self._spans else 0))
        return self._spans[-1]

    def close(self, span: Span) -> None:
        self._spans.remove(span)

    def pages_of(self, span: Span) -> range:
        """At least one, since an engine's input cannot be empty."""
        first = min(span.start, self._capacity - 1) // self.page_tokens
        return range(first, max(first, (span.end - 1) // self.page_tokens) + 1)

    def engine_inputs(self, pages: range) -> dict[str, Tensor]:
        return {
            f"{name}_{number}": layer[pages.start : pages.stop]
            for name, layers in (("keys", self._keys), ("values", self._values))
            for number, layer in enumerate(layers)
        }

    def append(self, span: Span, rows: Tensor) -> None:
        at = self._spans.index(span)
        if not self._has_room(at, len(rows)):
            self._gather_free_rows_after(at)
        assert self._has_room(at, len(rows)), "The clip cache keeps its clips within the buffer."
        self._write(span.end, rows)
        span.length += len(rows)

    def _read(self, start: int, count: int) -> Tensor:
        return torch.cat([torch.stack(parts, 2) for parts in self._stretches(start, count)])

    def _write(self, start: int, rows: Tensor) -> None:
        for keys, values in self._stretches(start, len(rows)):
            here, rows = rows[: len(keys)], rows[len(keys) :]
            keys.copy_(here[:, :, 0])
            values.copy_(here[:, :, 1])

    def _stretches(self, start: int, count: int) -> Iterator[list[Tensor]]:
        """These tokens' keys and values, a page at a time."""
        while count > 0:
            page, at = divmod(start, self.page_tokens)
            length = min(count, self.page_tokens - at)
            yield [part[page, at : at + length] for part in self._by_token]
            start, count = start + length, count - length

    def _has_room(self, at: int, count: int) -> bool:
        later = self._spans[at + 1 :]
        return self._spans[at].end + count <= (later[0].start if later else self._capacity)

    def _gather_free_rows_after(self, at: int) -> None:
        low, high = 0, self._capacity
        for span in self._spans[: at + 1]:
            self._move(span, low)
            low += span.length
        for span in reversed(self._spans[at + 1 :]):
            high -= span.length
            self._move(span, high)

    def _move(self, span: Span, start: int) -> None:
        if start == span.start:
            return
        offsets = range(0, span.length, _ROWS_MOVED_AT_ONCE)
        # In this order, no piece lands on one that has yet to move.
        for offset in offsets if start < span.start else reversed(offsets):
            count = min(_ROWS_MOVED_AT_ONCE, span.length - offset)
            self._write(start + offset, self._read(span.start + offset, count))
        span.start = start
