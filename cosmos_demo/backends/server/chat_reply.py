"""A reply as a server streams it: chunks in, `Thought` and `Answer` events out."""

import time
from typing import Any

from cosmos_demo.answers import THINK_CLOSE, THINK_OPEN, Piece, ThinkingSplitter
from cosmos_demo.backends.server.json_values import as_object, objects_in
from cosmos_demo.events import Answer, Emit, Finish, Thought

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "content_filter": "failed",
    "abort": "stopped",
    "cancelled": "stopped",
    "error": "stopped",
}


class ChatReply:
    """Reasoning comes in a field of its own where the server parses it, and else between tags."""

    def __init__(self, emit: Emit, *, think: bool, opened: bool) -> None:
        self._emit = emit
        self._opened = opened
        self.splitter = ThinkingSplitter(opened=opened, expected=think)
        self._thinking_in_a_field = False
        self.finish: Finish | None = None
        self.usage: dict[str, Any] = {}
        self.pieces = self._earlier_pieces = 0
        # True while a server has yet to show that it lets the model think before a schema binds.
        self.awaits_thought = False
        # It did not. What it sent was dropped.
        self.skipped_thought = False
        # The answer will come from another request, so this one's is not shown.
        self.thought_only = False
        self.first_at = self.last_at = self.thinking_seconds = 0.0

    def add(self, chunk: Any) -> None:
        """Takes one chunk of a stream, or a whole reply."""
        chunk, now = as_object(chunk), time.perf_counter()
        self.usage = as_object(chunk.get("usage")) or self.usage
        choice = next(iter(objects_in(chunk, "choices")), {})
        delta = as_object(choice.get("delta") or choice.get("message"))
        # A server that is between the two names sends both.
        thought = delta.get("reasoning") or delta.get("reasoning_content")
        if thought and isinstance(thought, str):
            self._write(thought, now, in_a_field=True)
        if (content := delta.get("content")) and isinstance(content, str):
            self._write(content, now, in_a_field=False)
        if reason := choice.get("finish_reason"):
            self.finish = _FINISHES.get(str(reason), "complete")

    def close_thought(self) -> None:
        """What follows is the answer, from a request of its own."""
        self._send(self.splitter.feed(THINK_CLOSE))
        reasoning, self.splitter = self.splitter.reasoning, ThinkingSplitter(expected=False)
        self.splitter.reasoning = reasoning
        self._thinking_in_a_field, self.thought_only, self.finish = False, False, None
        self._earlier_pieces, self._opened = self.pieces, False

    def conclude(self) -> None:
        splitter = self.splitter
        self._send(splitter.finish())
        assumed = self._opened or self._thinking_in_a_field
        if self.finish == "complete" and splitter.thinking and assumed and not splitter.answer:
            # We or the server's parser took it for a thought, but none was ever closed.
            splitter.reasoning, splitter.answer = "", splitter.reasoning
            self._emit(Answer(splitter.answer))

    @property
    def written(self) -> int:
        """In tokens. A request that was ended early never got its count."""
        counted = self.count("completion_tokens")
        return self._earlier_pieces + counted if counted else self.pieces

    def count(self, name: str) -> int:
        usage = self.usage | as_object(self.usage.get("prompt_tokens_details"))
        return usage[name] if isinstance(usage.get(name), int) else 0

    def _write(self, text: str, now: float, *, in_a_field: bool) -> None:
        if self.awaits_thought and (start := text.lstrip()[:1]):
            self.awaits_thought = False
            self.skipped_thought = start in "{[" if in_a_field else start != "<"
        if self.skipped_thought:
            return
        if self.pieces and self.splitter.thinking:
            self.thinking_seconds += now - self.last_at
        self.first_at, self.last_at, self.pieces = self.first_at or now, now, self.pieces + 1
        if in_a_field != self._thinking_in_a_field:
            text = (THINK_OPEN if in_a_field else THINK_CLOSE) + text
        self._thinking_in_a_field = in_a_field
        self._send(self.splitter.feed(text))

    def _send(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if piece.is_thought:
                self._emit(Thought(piece.text))
            elif not self.thought_only:
                self._emit(Answer(piece.text))
