"""Read an excerpt's own frames, and none of its neighbours'."""

import copy
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np

from cosmos_demo.errors import UserError
from cosmos_demo.media.container import Track
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.media.open_tracks import OpenTracks
from cosmos_demo.media.sampling import Size
from cosmos_demo.media.source import Source
from cosmos_demo.media.video import Video
from cosmos_demo.memo import Memo

# Thousands of excerpts share a file, and opening it takes longer the more of them it holds.
SHARED_FILES = OpenTracks()
_MEASURED: "Memo[_SharedVideo]" = Memo(32)


class _SharedVideo(Video):
    # Once this is set, the file is borrowed and not opened anew.
    key: Hashable = None

    def open(self) -> AbstractContextManager[Track]:
        if self.key is None:
            return super().open()
        return SHARED_FILES.borrow(self.key, self.source, self.timeline.origin)


class ExcerptFootage:
    def __init__(self, source: Source, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self.frame_count = max(1, round((excerpt.end - excerpt.start) * excerpt.fps))
        self.duration = self.frame_count / excerpt.fps
        key = (source.path, source.byte_count, source.path.stat().st_mtime_ns, source.limits)
        # A copy, so that the stop flag, the deadline and any damage found are this read's own.
        self._video = copy.copy(_MEASURED.get(key, lambda: _SharedVideo(source), threading.Event()))
        self._video.source = source
        if self._video.timeline.can_seek and self._video.duration > 2 * self.duration:
            self._video.key = key
        self.size = self._video.size
        if self._video.duration < excerpt.end - 0.5 / excerpt.fps:
            raise UserError(
                f"{source.name} ends at {self._video.duration:.2f} s, but {excerpt.name} should "
                f"run from {excerpt.start:.2f} s to {excerpt.end:.2f} s in it.",
                "Copy or download it again.",
            )

    @property
    def warnings(self) -> list[str]:
        return self._video.warnings

    def frames_at(self, targets: Sequence[float], size: Size) -> Iterator[tuple[float, np.ndarray]]:
        # By frame number, since a stored start is a sum of floats that can miss its frame's time.
        start, fps = self._excerpt.start, self._excerpt.fps
        numbers = sorted({min(round(target * fps), self.frame_count - 1) for target in targets})
        for time, frame in self._video.frames_at([start + each / fps for each in numbers], size):
            if 0 <= (number := round((time - start) * fps)) < self.frame_count:
                yield round(number / fps, 6), frame
