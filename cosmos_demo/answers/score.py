"""The score from 1 to 5 that a critique gives to one criterion."""

import re

from cosmos_demo.answers.prose import plain
from cosmos_demo.answers.records import field_of, plain_key, records

_FIGURE = r"[0-9]++(?:\.[0-9]++)?+"
_VALUE = rf"(?P<score>{_FIGURE})(?: ?(?:/|out of) ?(?P<scale>{_FIGURE}))?+"
_QUALIFIER = (
    r"(?: (?:adherence|alignment|plausibility))?(?: (?:score|rating))?(?: \([^()]{1,20}\))?"
)
# A line of its own after the name counts only if it holds nothing else: "1. The ball" is a list.
_LINK = r" ?(?:[:=|–\u2014-]|is\b|of\b) ?(?:score ?: ?)?(?:\n ?(?=[0-9/ ]++(?:\n|\Z)))?[(\[]?"
# Neither an echoed "1-5" nor "3 balls fall" is a score.
_NOT_A_SCORE = (
    r"(?! ?(?:[-–]|to|or) ?[0-9]|,[0-9]|[\w%]| (?!because|since|points?\b|stars?\b|\w++ ?:)\w)"
)


def parse_score(text: str, name: str, *, fractions: bool = False) -> float | None:
    """The last score given to `name`, if it is 1 to 5 out of 5. With no name, a bare digit.

    It is an `int`, unless `fractions` admits such as 4.5.
    """
    match = _last_score(text, name)
    if match is None or float(match["scale"] or 5) != 5:
        return None
    score = float(match["score"])
    if not 1 <= score <= 5:
        return None
    return int(score) if score.is_integer() else score if fractions else None


def _last_score(text: str, name: str) -> re.Match[str] | None:
    prose = plain(text)
    if not name:
        return re.fullmatch(rf"{_VALUE} ?\.?", prose)
    line = rf"(?<!\w){re.escape(plain(name))}{_QUALIFIER}{_LINK}{_VALUE}(?(scale)|{_NOT_A_SCORE})"
    if matches := list(re.finditer(line, prose, re.IGNORECASE)):
        return matches[-1]
    scores = _nested_scores(text, plain_key(name))
    return re.fullmatch(_VALUE, str(scores[-1])) if scores else None


def _nested_scores(text: str, key: str) -> list[object]:
    """From such as {"physics": {"reason": "...", "score": 4}}."""
    nested = (field_of(record, key) for record in records(text))
    return [each["score"] for each in nested if isinstance(each, dict) and "score" in each]
