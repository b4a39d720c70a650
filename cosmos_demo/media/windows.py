"""A long clip as short ones, read in one pass and held one at a time."""

import math
import threading
from collections.abc import Generator
from dataclasses import dataclass
from itertools import groupby, takewhile

from cosmos_demo.media.clip import Clip, part_length, time_shown_at
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.limits import Limits
from cosmos_demo.media.sampling import fit_size, sample_count
from cosmos_demo.media.source import Media, Source


@dataclass(frozen=True)
class Window:
    # Its times count from `start`, since the models learned from clips that begin at zero.
    clip: Clip
    start: float
    end: float


def read_windows(
    path: Media,
    fps: float,
    frames: int,
    *,
    start: float,
    end: float | None,
    total_pixels: int | None,
    max_side: int,
    limits: Limits,
    stop: threading.Event,
    source_fps: float | None = None,
) -> Generator[Window, None, None]:
    """Windows of `frames` frames, `fps` a second."""
    source = Source(path, limits, stop, source_fps)
    footage = open_footage(source)
    length, seconds = part_length(source, footage.duration, start, end), frames / fps
    targets = [start + number / fps for number in range(sample_count(length, fps, 2**31))]
    targets[0] = time_shown_at(footage, start)
    size = fit_size(footage.size, total_pixels and total_pixels / frames, max_side)

    def number_of(timed: tuple[float, object]) -> int:
        # A frame is the nearest to its target, so it can come just before its window does.
        return max(0, min(round((timed[0] - start) * fps), len(targets) - 1)) // frames

    within = takewhile(
        lambda timed: timed[0] <= (end or math.inf), footage.frames_at(targets, size)
    )
    for number, group in groupby(within, number_of):
        times, pictures = zip(*group, strict=True)
        until = max(times[-1], start + min(length, (number + 1) * seconds))
        clip = Clip(list(pictures), [time - times[0] for time in times], until - times[0])
        yield Window(clip, times[0], until)
        source.renew()
