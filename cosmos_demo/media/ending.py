"""The last moments of a clip, for a generator to go on from."""

import math
import threading

import numpy as np
from PIL import Image, ImageOps

from cosmos_demo.media.clip import Clip
from cosmos_demo.media.footage import is_picture, open_footage
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.sampling import Size, fit_size
from cosmos_demo.media.source import Media, Source

_MAX_SIDE = 2560


def read_ending(
    path: Media,
    count: int,
    fps: float,
    *,
    until: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
    stop: threading.Event | None = None,
    source_fps: float | None = None,
) -> Clip:
    """Exactly `count` frames, `1/fps` apart, up to the last or `until`. Some may repeat."""
    source = Source(path, limits, stop, source_fps)
    footage = open_footage(source)
    size = fit_size(footage.size, None, _MAX_SIDE)
    last = [time for time, _ in footage.frames_at([min(footage.duration, until or math.inf)], size)]
    if not last:
        raise source.undecodable()
    targets = [max(0.0, last[0] - back / fps) for back in reversed(range(count))]
    found = list(footage.frames_at(sorted(set(targets)), size))
    nearest = [min(found, key=lambda timed: abs(timed[0] - target)) for target in targets]
    times, frames = map(list, zip(*nearest, strict=True))

    return Clip(frames, times, footage.duration, is_picture(footage), tuple(footage.warnings))


def crop_to(frame: np.ndarray, size: Size) -> np.ndarray:
    """Scale to fill `size`, and cut off evenly what sticks out. Nothing is stretched."""
    return np.array(ImageOps.fit(Image.fromarray(frame), size, Image.Resampling.LANCZOS))
