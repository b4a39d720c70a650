"""What the decode loop needs from a backend: a network that turns tokens into logits."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import torch


class Context(Protocol):
    """A run of tokens whose keys and values the backend holds."""

    tokens: list[int]

    def extend(self, tokens: Sequence[int]) -> torch.Tensor:
        """Append `tokens`, and give the logits of the one that would follow."""

    def rewind(self, length: int) -> None:
        """Keep the first `length` tokens."""

    def release(self) -> None:
        """It will not be used again."""

    def held_bytes(self) -> int: ...


class Network(Protocol):
    end_tokens: frozenset[int]

    def encode(self, inputs: dict[str, torch.Tensor], on_step: Callable[[float], None]) -> Context:
        """Run a clip through the model. `on_step` gets the fraction done, and may raise."""

    def held_bytes(self) -> int: ...


@runtime_checkable
class FallsBack(Protocol):
    """A network that can give up its fast path, and go on more slowly."""

    def take_notice(self) -> str:
        """Why it did so, the first time that it is asked afterwards. Otherwise nothing."""
