"""The last seconds of a camera. Older frames fall out, so none ever waits its turn."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cosmos_demo.errors import UserError
from cosmos_demo.media import Clip
from cosmos_demo.media.camera import FRAMES_A_SECOND, Camera

WINDOW_SECONDS = 4
MOST_FRAMES = WINDOW_SECONDS * FRAMES_A_SECOND
_STALE_SECONDS = 3
_SECONDS_BEFORE_RECONNECTING = 1


class Feed:
    def __init__(self) -> None:
        self._frames: deque[tuple[float, np.ndarray]] = deque(maxlen=MOST_FRAMES)
        # Why no frames come, if that is known.
        self.trouble = ""

    def add(self, frame: np.ndarray) -> None:
        self.trouble = ""
        self._frames.append((time.monotonic(), frame))

    def clear(self) -> None:
        self._frames.clear()

    def newest(self) -> tuple[float, np.ndarray] | None:
        """None once the source has gone quiet: an old frame must not pass for the present."""
        frames = self._frames.copy()
        return frames[-1] if frames and time.monotonic() - frames[-1][0] < _STALE_SECONDS else None

    def window(self, count: int) -> tuple[Clip, float] | None:
        """At most `count` frames, evenly spread and ending with the newest, and when that came."""
        if (newest := self.newest()) is None:
            return None
        now, shape = newest[0], newest[1].shape
        recent = [
            (at, frame)
            for at, frame in self._frames.copy()
            if 0 <= now - at <= WINDOW_SECONDS and frame.shape == shape
        ] or [newest]
        picks = np.linspace(len(recent) - 1, 0, min(count, len(recent))).round().astype(int)
        times, frames = zip(*(recent[index] for index in reversed(picks)), strict=True)
        duration = now - times[0] + 1 / FRAMES_A_SECOND
        return Clip(list(frames), [at - times[0] for at in times], duration), now


class SharedCamera:
    """The owner's camera. It is open while anybody watches, and only once, as a device needs."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._feed = Feed()
        self._lock = threading.Lock()
        self._reading = threading.Lock()
        self._watchers = 0
        self._stop = threading.Event()

    @contextmanager
    def opened(self) -> Iterator[Feed]:
        with self._lock:
            self._watchers += 1
            if self._watchers == 1:
                self._stop = threading.Event()
                threading.Thread(target=self._read, args=(self._stop,), name="camera").start()
        try:
            yield self._feed
        finally:
            with self._lock:
                self._watchers -= 1
                if not self._watchers:
                    self._stop.set()

    def _read(self, stop: threading.Event) -> None:
        with self._reading:
            while not stop.is_set():
                try:
                    for frame in self.camera.frames(stop):
                        self._feed.add(frame)
                except UserError as error:
                    self._feed.trouble = error.problem
                    self._feed.clear()
                    stop.wait(_SECONDS_BEFORE_RECONNECTING)
            self._feed.clear()
