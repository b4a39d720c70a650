"""A reply being written: tokens in, `Thought` and `Answer` events out."""

import time
from collections.abc import Callable, Collection

from cosmos_demo.answers import Piece, ThinkingSplitter
from cosmos_demo.events import Answer, Draft, Emit, Thought

_PARTIAL_CHARACTER = "\ufffd"
_MOST_TOKENS_IN_A_CHARACTER = 4


class Reply:
    def __init__(
        self,
        splitter: ThinkingSplitter,
        decode: Callable[[list[int]], str],
        silent_tokens: Collection[int],
        emit: Emit,
        *,
        prompted: bool,
        draft: Draft,
    ) -> None:
        self.splitter = splitter
        self.tokens = list(draft.tokens)
        self._decode = decode
        self._silent_tokens = silent_tokens
        self._emit = emit
        self._prompted = prompted
        self._undecoded = list(draft.undecoded)
        self.thinking_seconds = draft.thinking_seconds
        self._clock = time.perf_counter()
        self._text = ""
        self._show(draft.text)

    def add(self, token: int) -> None:
        self.tokens.append(token)
        if token in self._silent_tokens:
            return
        self._undecoded.append(token)
        text = self._decode(self._undecoded)
        waiting = len(self._undecoded) < _MOST_TOKENS_IN_A_CHARACTER * 2
        if not (waiting and text.endswith(_PARTIAL_CHARACTER)):
            self._undecoded.clear()
            self._show(text)

    def text_of(self, token: int) -> str:
        return self._decode([token])

    def insert(self, tokens: list[int], shown: str) -> None:
        """Put words in the model's mouth. The reader sees `shown` in their place."""
        self.tokens += tokens
        self._undecoded.clear()
        self._show(shown)

    def finish(self) -> Draft:
        draft = Draft(tuple(self.tokens), self._text, tuple(self._undecoded), self.thinking_seconds)
        self._send(self.splitter.feed(self._decode(self._undecoded)) + self.splitter.finish())
        return draft

    def _show(self, text: str) -> None:
        now = time.perf_counter()
        if self.splitter.thinking:
            self.thinking_seconds += now - self._clock
        self._clock = now
        self._text += text
        self._send(self.splitter.feed(text))

    def _send(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            self._emit(
                Thought(piece.text, self._prompted) if piece.is_thought else Answer(piece.text)
            )
