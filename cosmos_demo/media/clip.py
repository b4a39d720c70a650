"""Turn a video or a picture into the frames that a model sees."""

import math
import threading
from collections.abc import Callable

import numpy as np

from cosmos_demo.errors import UserError
from cosmos_demo.media.footage import Footage, is_picture, open_footage
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.records import Clip
from cosmos_demo.media.sampling import fit_size, sample_count, sample_times
from cosmos_demo.media.source import Media, Source

DEFAULT_TOTAL_PIXELS = 64 * 1280 * 720
DEFAULT_MAX_SIDE = 4096
_SLACK_SECONDS, _SAME_MOMENT_SECONDS = 0.25, 0.0005


def read_clip(
    path: Media,
    fps: float = 4.0,
    max_frames: int = 64,
    *,
    start: float = 0.0,
    end: float | None = None,
    total_pixels: int | None = None,
    max_side: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    stop: threading.Event | None = None,
    on_progress: Callable[[float], None] | None = None,
    source_fps: float | None = None,
) -> Clip:
    """Sample `fps` frames a second, thinned evenly to `max_frames`.

    `start` and `end` pick a part, whose times and duration are still those of the whole clip.
    Frames are scaled down until together they hold at most `total_pixels` and no side is longer
    than `max_side`. With neither, the two defaults above apply. `source_fps` is the frame rate of
    a video that has no timestamps. Raises `UserError` for whatever cannot be read, and `Stopped`
    once `stop` is set.
    """
    _check_settings(fps, max_frames, total_pixels, max_side)
    if total_pixels is None and max_side is None:
        total_pixels, max_side = DEFAULT_TOTAL_PIXELS, DEFAULT_MAX_SIDE
    report = on_progress or (lambda fraction: None)

    source = Source(path, limits, stop, source_fps)
    footage = open_footage(source)
    length = part_length(source, footage.duration, start, end)
    count = sample_count(length, fps, int(max_frames))
    if count > limits.max_sampled_frames:
        raise UserError(
            f"These settings ask for {count:,} frames of {source.name}, "
            f"over the limit of {limits.max_sampled_frames:,}.",
            "Lower the frame rate or the number of frames.",
        )
    targets = [start + time for time in sample_times(length, fps, int(max_frames))]
    targets[0] = time_shown_at(footage, start)
    share = total_pixels and total_pixels / min(count, footage.frame_count)
    size = fit_size(footage.size, share, max_side)

    frames: list[np.ndarray] = []
    times = []
    for time, frame in footage.frames_at(targets, size):
        if frames and time > (end or math.inf):
            break
        frames.append(frame)
        times.append(time)
        if length:
            report(min(1.0, max(0.0, time - start) / length))
    if not frames:
        raise source.undecodable()
    report(1.0)

    thinned = max_frames < min(length * fps, footage.frame_count)
    return Clip(
        frames, times, footage.duration, is_picture(footage), tuple(footage.warnings), thinned
    )


def time_shown_at(footage: Footage, moment: float) -> float:
    """When the frame that a player shows at `moment` began. The nearest one may be the next."""

    def nearest_to(target: float) -> float:
        return next((time for time, _ in footage.frames_at([target], (2, 2))), 0.0)

    if not moment:
        return 0.0
    if (after := nearest_to(moment)) <= moment + _SAME_MOMENT_SECONDS:
        return after
    before, reach = after, after - moment
    while before > moment + _SAME_MOMENT_SECONDS and reach < 4 * after:
        before, reach = nearest_to(max(0.0, moment - reach)), 2 * reach
    # Any frame between the two is nearer to their middle than they are.
    while before < (between := nearest_to((before + after) / 2)) < after:
        before, after = (between, after) if between <= moment else (before, between)
    return before


def part_length(source: Source, duration: float, start: float, end: float | None) -> float:
    """An end beyond the clip's means the clip's."""
    if not (0 <= start < math.inf and (end is None or start < end)):
        raise UserError(
            f"There is no time from {start:g} s to {duration if end is None else end:g} s.",
            "Give a start of 0 or more, and an end after it.",
        )
    # A player's idea of the duration can be a little longer.
    if start > duration + _SLACK_SECONDS:
        problem = f"{source.name} ends at {duration:.1f} s, before {start:g} s."
        raise UserError(problem, "Give a time within it.")
    return max(0.0, min(duration, end or duration) - start)


def _check_settings(
    fps: float, max_frames: int, total_pixels: int | None, max_side: int | None
) -> None:
    if not 0 < fps < math.inf:
        raise UserError(f"The frame rate cannot be {fps}.", "Give a number above 0, such as 4.")
    counts = {
        "number of frames": max_frames,
        "pixel budget": total_pixels,
        "longest side": max_side,
    }
    for name, value in counts.items():
        if value is not None and not 1 <= value < math.inf:
            raise UserError(f"The {name} cannot be {value}.", "Give a whole number of 1 or more.")
