"""What an answer claims, in a form that can be held against the clip."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from cosmos_demo.answers import (
    Box,
    Box3d,
    Moment,
    Point,
    is_yes_no_question,
    parse_boxes,
    parse_boxes_3d,
    parse_choice,
    parse_events,
    parse_points,
    parse_safety,
    parse_verdict,
    parse_yes_no,
)
from cosmos_demo.catalog.tasks import Task

# A model rounds, and the last frame is shown for a while.
_SLACK_SECONDS = 0.25
_EVENT_KEY = re.compile(r'"start\w*"\s*:')


@dataclass(frozen=True)
class Span:
    """What a question was about: a clip of `duration`, from `start` to `end`."""

    duration: float
    start: float = 0.0
    end: float | None = None

    def flag(self, *times: float) -> str:
        """What is wrong with these times, if anything. A model may count a range from zero."""
        if max(times) > self.duration + _SLACK_SECONDS:
            return "outside the clip"
        late = self.end is not None and max(times) > self.end + _SLACK_SECONDS
        return "outside the range" if late or min(times) < self.start - _SLACK_SECONDS else ""


@dataclass(frozen=True)
class Evidence:
    moments: tuple[Moment, ...] = ()
    boxes: tuple[Box, ...] = ()
    points: tuple[Point, ...] = ()
    is_path: bool = False
    verdict: str = ""
    boxes_3d: tuple[Box3d, ...] = ()
    # The events were read from a free answer's prose, which may say more than they do.
    in_prose: bool = False

    def __bool__(self) -> bool:
        return bool(self.moments or self.boxes or self.points or self.verdict)

    def as_dict(self, span: Span) -> dict[str, Any]:
        return {
            "events": [
                asdict(each) | {"outside": bool(span.flag(each.start, each.end))}
                for each in self.moments
            ],
            "boxes": list(map(asdict, self.boxes)),
            "points": list(map(asdict, self.points)),
            "verdict": self.verdict or None,
            "boxes_3d": [asdict(each) | {"values": list(each.values)} for each in self.boxes_3d],
        }


def evidence_in(answer: str, task: Task | None, *, one_frame: bool, question: str = "") -> Evidence:
    """A question in the user's own words counts too, if its answer has one of the known forms."""
    if task and task.verdicts:
        picked = _picked(answer, task, question)
        return Evidence(verdict="" if picked is None else task.verdicts[picked])
    shows = task.shows if task else "text"
    # In JSON, a "no" belongs to its key, and not to the question.
    verdict = None if task or "{" in answer else parse_verdict(answer, question)
    found = Evidence(verdict=verdict or "", boxes_3d=tuple(parse_boxes_3d(answer)))
    if one_frame and (shows in ("boxes", "path") or "_2d" in answer or '"bbox"' in answer):
        boxes, points = tuple(parse_boxes(answer)), tuple(parse_points(answer))
        is_path = shows == "path" or any("trajectory" in each.label for each in points)
        return replace(found, boxes=boxes, points=points, is_path=is_path)
    if not one_frame and (shows == "events" or _EVENT_KEY.search(answer)):
        return replace(found, moments=tuple(parse_events(answer)))
    if not (one_frame or task or "{" in answer) and (listed := parse_events(answer, listed=True)):
        return replace(found, moments=tuple(listed), in_prose=True)
    return found


def _picked(answer: str, task: Task, focus: str) -> int | None:
    if task.shows == "choice":
        return parse_choice(answer, task.verdicts, outright=True)
    if task.shows == "safety":
        first = parse_safety(answer)
    else:
        # Where the focus is a question too, a yes could answer either.
        first = None if is_yes_no_question(focus) else parse_yes_no(answer, outright=True)
    return None if first is None else int(not first)
