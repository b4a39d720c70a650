"""What happened when, from JSON or from lines of prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from cosmos_demo.answers.limits import first_distinct
from cosmos_demo.answers.records import Record, field_of, records, text_of
from cosmos_demo.answers.seconds import as_seconds
from cosmos_demo.answers.times import time_phrases

_TAGGED_RANGE = re.compile(r"<([^<>]{1,24})> ?(?:(?:-{1,2}>?|[–\u2014]|to) ?)?<([^<>]{1,24})>")
_JSON_KEY = re.compile(r"""[{,]\s*+["']\w++["']:|^\s*+"\w++":""")
_NUMBERING = re.compile(r"\A\W*+(?:(?:event|step|scene|segment) ?[0-9]++|[0-9]++[.)])", re.I)
_LEAD_IN = re.compile(r"\b(?:from|between|at|during|time|timestamp)\Z", re.IGNORECASE)
_HEADING_END = re.compile(r" ?[)\]:][ :]*+")
_IN_A_SENTENCE = re.compile(r"(?:From|Between|At|During) ")
_NEW_PART = re.compile(r"\s*+(?:#|```|[0-9]++[.)] )")
_SEPARATORS = " \t:;,|-–\u2014•#"


@dataclass(frozen=True)
class Moment:
    start: float
    end: float
    caption: str


class _Range(NamedTuple):
    begin: int
    end: int
    times: tuple[float, float]


def parse_events(text: str, *, listed: bool = False) -> list[Moment]:
    """The first `MAX_RESULTS` distinct events, sorted. Prose is read only if no JSON has any.

    To be `listed`, a range has to open a line or close a heading, and not stand in a sentence.
    """
    moments = first_distinct(filter(None, map(_from_record, records(text))))
    if not moments:
        moments = first_distinct(_from_prose(text, listed))
    return sorted(moments, key=lambda moment: moment.start)


def _from_record(record: Record) -> Moment | None:
    start = field_of(record, "start", "starttime", "begin", "from", "time", "timestamp")
    end = field_of(record, "end", "endtime", "stop", "to")
    if isinstance(start, list) and len(start) == 2:
        start, end = start
    elif isinstance(start, str) and (ranges := _ranges(start)):
        start, end = ranges[0].times
    first, last = as_seconds(start), as_seconds(start if end is None else end)
    if first is None or last is None:
        return None
    caption = text_of(record, "caption", "description", "event", "action", "text", "label")
    return Moment(min(first, last), max(first, last), caption)


def _from_prose(text: str, listed: bool) -> Iterator[Moment]:
    written = text.splitlines()
    lines = [line.replace("*", "") for line in written]
    ranged = {at: ranges for at, line in enumerate(lines) if (ranges := _ranges(line))}
    for at, until in pairwise([*ranged, len(lines)]):
        line, ranges = lines[at], ranged[at]
        if _JSON_KEY.search(line):
            continue
        moments = list(_from_line(line, ranges))
        opens = not _caption(line[: ranges[0].begin])
        is_heading = len(ranges) == 1 and (
            bool(_HEADING_END.fullmatch(line, ranges[0].end))
            or (opens and not moments[0].caption)
            or written[at].lstrip().startswith("#")
            or written[at].rstrip(" :").endswith("**")
        )
        if is_heading:
            # After a plain line, a blank one ends the list. After a marked one, it is only spacing.
            marked = not moments[0].caption or bool(re.search(r"#|\*\*|:\s*+\Z", written[at]))
            body = _paragraph(lines[at + 1 : until], after_blanks=marked)
            caption = ": ".join(filter(None, [moments[0].caption, body]))
            moments = [replace(moments[0], caption=caption)]
        if not listed or is_heading or (opens and not _IN_A_SENTENCE.match(line)):
            yield from moments


def _paragraph(lines: list[str], *, after_blanks: bool) -> str:
    following = dropwhile(lambda line: after_blanks and not line.strip(), lines)
    own = takewhile(lambda line: line.strip() and not _NEW_PART.match(line), following)
    return " ".join(line.strip().lstrip("-• ") for line in own)


def _from_line(line: str, ranges: list[_Range]) -> Iterator[Moment]:
    starts = [0, *(each.end for each in ranges)]
    ends = [*(each.begin for each in ranges), len(line)]
    pieces = [_caption(line[start:end]) for start, end in zip(starts, ends, strict=True)]
    if len(ranges) == 1:
        captions = [" ".join(filter(None, pieces))]
    else:
        # Captions all follow their ranges, or all come before them.
        captions = pieces[:-1] if pieces[0] else pieces[1:]
    for each, caption in zip(ranges, captions, strict=True):
        yield Moment(min(each.times), max(each.times), caption)


def _ranges(line: str) -> list[_Range]:
    tagged = [
        _Range(*match.span(), (start, end))
        for match in _TAGGED_RANGE.finditer(line)
        if (start := as_seconds(match[1])) is not None and (end := as_seconds(match[2])) is not None
    ]
    pairs = (phrase.mentions for phrase in time_phrases(line) if phrase.is_range)
    return tagged or [
        _Range(first.begin, last.end, (first.seconds, last.seconds)) for first, last in pairs
    ]


def _caption(piece: str) -> str:
    """The words beside a range, without the numbering and punctuation that led up to it."""
    piece = _NUMBERING.sub("", piece).lstrip(_SEPARATORS + ")]>.").rstrip(_SEPARATORS + "([<")
    return _LEAD_IN.sub("", piece).rstrip(_SEPARATORS + "([")
