"""From marked rows to an accuracy, and from two models' rows to their difference."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cosmos_demo.evaluation.intervals import paired_interval, wilson_interval
from cosmos_demo.evaluation.labels import Kind


@dataclass(frozen=True)
class MarkedRow:
    row: int
    file: str
    question: str
    kind: Kind
    # The label, and what was read from the reply, both in the spelling in which they are compared.
    expected: Any
    picked: Any
    answer: str
    error: str | None

    @property
    def is_right(self) -> bool:
        return bool(self.picked == self.expected)


@dataclass(frozen=True)
class Accuracy:
    accuracy: float
    # The 95% interval.
    low: float
    high: float
    right: int
    asked: int
    # What always giving the commonest label would score, and that label.
    majority_baseline: float
    majority_answer: Any


@dataclass(frozen=True)
class Difference:
    """The second model's accuracy less the first's, with its 95% interval."""

    accuracy: float
    low: float
    high: float
    # The rows that only the second got right, and those that only the first did.
    gained: list[int]
    lost: list[int]
    # How many rows they answered differently, right or wrong.
    changed: int


def accuracy_of(pairs: Sequence[tuple[Any, Any]]) -> Accuracy:
    """Each pair is what was expected and what was picked."""
    right, asked = sum(expected == picked for expected, picked in pairs), len(pairs)
    labels = Counter(json.dumps(expected, sort_keys=True) for expected, _ in pairs)
    [(commonest, count)] = labels.most_common(1)
    interval = wilson_interval(right, asked)
    return Accuracy(right / asked, *interval, right, asked, count / asked, json.loads(commonest))


def accuracy_by_field(rows: Sequence[MarkedRow]) -> dict[str, Accuracy]:
    pairs = defaultdict(list)
    for row in rows:
        if row.kind == "fields":
            for name, expected in row.expected.items():
                pairs[name].append((expected, (row.picked or {}).get(name)))
    return {name: accuracy_of(each) for name, each in pairs.items()}


def difference_of(first: Sequence[MarkedRow], second: Sequence[MarkedRow]) -> Difference:
    pairs = list(zip(first, second, strict=True))
    gained = [one.row for one, other in pairs if other.is_right and not one.is_right]
    lost = [one.row for one, other in pairs if one.is_right and not other.is_right]
    interval = paired_interval(len(gained), len(lost), len(pairs))
    changed = sum(one.picked != other.picked for one, other in pairs)
    return Difference((len(gained) - len(lost)) / len(pairs), *interval, gained, lost, changed)
