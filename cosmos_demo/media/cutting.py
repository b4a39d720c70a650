"""Save a part of a clip as a file of its own."""

import math
from itertools import takewhile
from pathlib import Path

from cosmos_demo.media.clip import part_length, time_shown_at
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.sampling import sample_count
from cosmos_demo.media.source import Source
from cosmos_demo.media.write import write_mp4

# Frames that come faster than this are thinned.
_HIGHEST_FPS = 120


def write_part(source: Source, start: float, end: float | None, out: Path) -> None:
    """Every frame from `start` until `end`, at full size, in an MP4 whose times begin at zero."""
    footage = open_footage(source)
    count = sample_count(part_length(source, footage.duration, start, end), _HIGHEST_FPS, 2**31)
    first = time_shown_at(footage, start)
    targets = [first, *(start + number / _HIGHEST_FPS for number in range(1, count))]
    frames = takewhile(
        lambda timed: timed[0] < (end or math.inf), footage.frames_at(targets, footage.size)
    )
    try:
        write_mp4(out, ((time - first, frame) for time, frame in frames), crf=17)
    except ValueError:
        raise source.undecodable() from None
