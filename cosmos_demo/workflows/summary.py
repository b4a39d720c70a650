"""What is said about an answer besides its own words. The page and the exports both say this."""

import math

from cosmos_demo.answers.nothing import says_nothing
from cosmos_demo.units import count_of, format_clock
from cosmos_demo.workflows.outcome import Outcome
from cosmos_demo.workflows.report import ending_note
from cosmos_demo.workflows.scan import has_reached

_DRAWN = ("events", "boxes", "path")
_LONGEST_LIST = 300


def time_range(start: float, end: float) -> str:
    return f"{format_clock(start)} to {format_clock(end)}"


def scope(outcome: Outcome) -> str:
    """What the question was about, where that is not simply the whole file."""
    request, parts = outcome.request, []
    if request.on_one_frame:
        if outcome.frame_times and not outcome.is_picture:
            parts.append(f"The frame at {format_clock(outcome.frame_times[0])}")
    elif request.scan or request.start or request.end is not None:
        part = time_range(request.start, _last_time(outcome))
        parts.append(f"Scan of {part}" if request.scan else part)
    if request.also:
        parts.append(f"With {', '.join(each.name for each in request.also)}")
    return " · ".join(parts)


def has_timeline(outcome: Outcome) -> bool:
    """Whether it has a list of events to show, even an empty one."""
    task = outcome.request.task
    asked_for_one = task and task.shows == "events" and outcome.answer
    return bool(outcome.scanned_until is not None or asked_for_one or outcome.claims().moments)


def verdict(outcome: Outcome) -> str:
    """Only a task's. What a typed question's "Yes" means is for its reader to say."""
    return outcome.claims().verdict if outcome.request.task else ""


def findings(outcome: Outcome) -> str:
    """What the answer lists, in a sentence. Empty if the answer is to be read as it is."""
    claims = outcome.claims()
    if claims.moments:
        # Prose says more than its events do, and the timeline may hold a scan's own.
        return (
            "" if claims.in_prose or outcome.found else f"{count_of(len(claims.moments), 'event')}."
        )
    if claims.boxes or claims.points:
        places = claims.boxes or claims.points
        found = count_of(len(places), "object" if claims.boxes else "point")
        lead = "A path of " if claims.is_path and not claims.boxes else ""
        names = ", ".join(dict.fromkeys(each.label for each in places if each.label))
        return f"{lead}{found}{names and ': '}{names[:_LONGEST_LIST]}."
    task = outcome.request.task
    if task and task.shows in _DRAWN and says_nothing(outcome.answer):
        return f"The model found {'no events' if task.shows == 'events' else 'nothing'}."
    return ""


def is_scanned_whole(outcome: Outcome) -> bool:
    until = outcome.scanned_until
    # The answer begins only after the last window.
    return until is not None and (
        outcome.done is not None
        or has_reached(until, _last_time(outcome), outcome.request.options.fps)
    )


def scan_note(outcome: Outcome) -> str:
    if outcome.scanned_until is None:
        return ""
    found = count_of(len(outcome.found), "event") if outcome.found else "no events"
    if is_scanned_whole(outcome):
        return f"The scan found {found}."
    ended = "broke off" if outcome.failure else "was stopped"
    place = f"{format_clock(outcome.scanned_until)} of {format_clock(_last_time(outcome))}"
    return f"The scan {ended} at {place}. It had found {found}."


def closing_notes(outcome: Outcome) -> list[str]:
    """How it ended, for an outcome that has."""
    notes, task = [scan_note(outcome)], outcome.request.task
    if outcome.done:
        notes.append(ending_note(outcome.done))
    elif not outcome.failure and (outcome.scanned_until is None or is_scanned_whole(outcome)):
        notes.append("Stopped.")
    wanted = task and task.shows in _DRAWN and outcome.answer
    if wanted and not (outcome.claims() or findings(outcome)):
        notes.append("Nothing in this reply could be drawn, so it is shown as written.")
    return list(filter(None, notes))


def _last_time(outcome: Outcome) -> float:
    return min(outcome.duration, outcome.request.end or math.inf)
