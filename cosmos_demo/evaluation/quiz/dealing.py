"""Random draws that come out even."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import TypeVar

Card = TypeVar("Card")


def deal(cards: Sequence[Card], random: Random) -> Iterator[Card]:
    """Every card once in a random order, again and again."""
    while True:
        yield from random.sample(cards, len(cards))


def options_with(
    right: str, position: int, names: Sequence[str], random: Random
) -> tuple[str, ...]:
    """`names` in a random order, but for `right`, which is at `position`."""
    others = [name for name in names if name != right]
    random.shuffle(others)
    return (*others[:position], right, *others[position:])
