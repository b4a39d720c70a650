"""One line of the table."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Result:
    measure: str
    result: str
    target: str = ""
    # "passed" or "failed" for what must hold, "met" or "missed" for a speed, "skipped", or empty.
    verdict: str = ""
    # The numbers behind `result`, for the JSON.
    values: Mapping[str, float] = field(default_factory=dict)
