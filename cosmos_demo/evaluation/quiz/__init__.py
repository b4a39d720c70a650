"""Small synthetic clips with questions whose answers are known by construction."""

from itertools import islice
from random import Random

from cosmos_demo.evaluation.quiz.item import QuizItem
from cosmos_demo.evaluation.quiz.perception import direction_items, what_items, when_items
from cosmos_demo.evaluation.quiz.physics import physics_items

__all__ = ["KINDS", "QuizItem", "make_quiz"]

_ITEMS = {
    "what": what_items,
    "direction": direction_items,
    "when": when_items,
    "physics": physics_items,
}
KINDS = tuple(_ITEMS)


def make_quiz(per_kind: int, seed: int) -> list[QuizItem]:
    """`per_kind` items of each kind in turn. A longer quiz starts with the shorter one.

    Each position holds the right option equally often if `per_kind` is a multiple of 4.
    """
    streams = [items(Random(f"{kind} {seed}")) for kind, items in _ITEMS.items()]
    return [item for turn in islice(zip(*streams, strict=True), per_kind) for item in turn]
