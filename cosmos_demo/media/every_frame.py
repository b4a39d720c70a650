"""Read a clip frame by frame at an even rate, for a generator that works on all of it."""

import sys
from collections.abc import Callable

import numpy as np

from cosmos_demo.media.clip import part_length
from cosmos_demo.media.ending import crop_to
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.sampling import Size, fit_size, sample_count
from cosmos_demo.media.source import Source

# A timestamp that is half-way between two frames gets the earlier one, as in a player.
_EARLY_SECONDS = 1e-4


class ClipReader:
    """The part of `source` from `since` to `until`."""

    def __init__(self, source: Source, since: float = 0, until: float | None = None) -> None:
        self._source, self._since = source, since
        self._footage = footage = open_footage(source)
        self.name, self.size = source.name, footage.size
        self.is_still = footage.frame_count == 1
        self._seconds = part_length(source, footage.duration, since, until)
        counted = footage.duration and footage.frame_count < sys.maxsize
        self.rate = footage.frame_count / footage.duration if counted else None
        self._repeats = ""

    @property
    def warnings(self) -> list[str]:
        return [*self._footage.warnings, *filter(None, [self._repeats])]

    def count(self, fps: float) -> int:
        return sample_count(self._seconds, fps, sys.maxsize)

    def frames(
        self, count: int, fps: float, size: Size, report: Callable[[float], None]
    ) -> tuple[np.ndarray, ...]:
        """Exactly `count`, cropped to `size`. Where the clip has too few, some repeat."""
        self._source.renew()
        targets = np.maximum(0, self._since + np.arange(count) / fps - _EARLY_SECONDS)
        # Decoded at twice the size at most, which is quick and leaves the crop enough detail.
        scale = 2 * max(size[0] / self.size[0], size[1] / self.size[1])
        decoded = fit_size(self.size, None, scale * max(self.size))
        times, found = [], []
        for time, frame in self._footage.frames_at(targets.tolist(), decoded):
            times.append(time)
            found.append(crop_to(frame, size))
            report(len(found) / count)
        if not found:
            raise self._source.undecodable()
        if len(found) < 0.95 * count:
            self._repeats = f"{self.name} has fewer than {fps:g} frames a second, so some repeat."
        borders = (np.array(times[:-1]) + times[1:]) / 2
        return tuple(found[number] for number in np.searchsorted(borders, targets, "right"))
