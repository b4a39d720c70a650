"""A conversation as JSON or Markdown, and its events as WebVTT."""

import html
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.results import check_destination
from cosmos_demo.storage import atomically
from cosmos_demo.units import format_clock
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.outcome import Outcome
from cosmos_demo.workflows.report import speed_line
from cosmos_demo.workflows.summary import (
    closing_notes,
    findings,
    has_timeline,
    is_scanned_whole,
    scan_note,
    scope,
    verdict,
)

FORMAT = 1
# A cue needs a length, which a moment may lack.
_SHORTEST_CUE_SECONDS = 0.5


def as_json(name: str, outcomes: Sequence[Outcome]) -> str:
    turns = [
        each.record() | {"start": each.span.start, "end": each.span.end, "warnings": _remarks(each)}
        for each in outcomes
    ]
    return json.dumps({"format": FORMAT, "file": name, "turns": turns}, indent=1) + "\n"


def as_markdown(name: str, outcomes: Sequence[Outcome]) -> str:
    blocks = [f"# {_line(name)}"]
    for each in outcomes:
        blocks.append(f"## {_line(each.request.title)}")
        claims = each.claims()
        blocks.append(_line(scope(each)))
        if each.reasoning:
            quoted = "\n".join(f"> {line}" for line in _inert(each.reasoning).splitlines())
            prompted = " (prompted)" if each.done and each.done.prompted_reasoning else ""
            blocks.append(f"> **Reasoning{prompted}**\n>\n{quoted}")
        blocks += [verdict(each) and f"**{verdict(each)}**", _line(findings(each))]
        # Its JSON would lose its layout as prose.
        listed = each.answer and (
            each.request.options.schema or (claims and not (claims.verdict or claims.in_prose))
        )
        blocks.append(_fenced(each.answer) if listed else _inert(each.answer))
        blocks.append(
            "\n".join(
                f"- {format_clock(m.start)} to {format_clock(m.end)}: {_line(m.caption)}"
                + (f" ({flag})" if (flag := each.span.flag(m.start, m.end)) else "")
                for m in each.evidence().moments
            )
        )
        blocks += [_line(warning) for warning in _remarks(each)]
        blocks += [f"*{_line(speed_line(each.done))}*"] if each.done else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_webvtt(name: str, outcomes: Sequence[Outcome]) -> str:
    """The latest events, as the timeline has them. A comment says if a scan was not finished."""
    latest = next(filter(has_timeline, reversed(outcomes)), None)
    if latest is None or not latest.evidence().moments:
        raise UserError("There are no events to export.", "Use the events task, or a scan.")
    cues = ["WEBVTT"]
    if not is_scanned_whole(latest) and (note := scan_note(latest)):
        cues.append(f"NOTE {note}")
    for moment in sorted(latest.evidence().moments, key=lambda each: each.start):
        if moment.start <= latest.duration:
            end = max(min(moment.end, latest.duration), moment.start + _SHORTEST_CUE_SECONDS)
            text = html.escape(" ".join(moment.caption.split()), quote=False) or "Event"
            cues.append(f"{_cue_time(moment.start)} --> {_cue_time(end)}\n{text}")
    return "\n\n".join(cues) + "\n"


EXPORTERS: dict[str, Callable[[str, Sequence[Outcome]], str]] = {
    "json": as_json,
    "md": as_markdown,
    "vtt": as_webvtt,
}


def check_export(file: Path) -> None:
    if file.suffix.lower()[1:] not in EXPORTERS or file.is_dir():
        raise UserError(f"{file} is no kind of export.", "End it in .json, .md or .vtt.")
    check_destination(file.parent, "Export to another folder.")


def write_export(file: Path, outcomes: Sequence[Outcome]) -> None:
    text = EXPORTERS[file.suffix.lower()[1:]](outcomes[0].request.media.name, outcomes)
    with atomically(file) as partial:
        partial.write_text(well_formed(text), "utf-8")


def _remarks(outcome: Outcome) -> list[str]:
    return list(dict.fromkeys([*outcome.record()["warnings"], *closing_notes(outcome)]))


def _cue_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _inert(text: str) -> str:
    """Its emphasis and lists stay. HTML, links, images and fences become text."""
    text = re.sub("[`~]", lambda mark: f"&#{ord(mark[0])};", text)
    return text.replace("<", "&lt;").replace("](", "]\\(").replace("]:", "]\\:")


def _line(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<#&])", r"\\\1", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
