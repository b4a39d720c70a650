"""Frames as they happen, from a V4L2 device, an RTSP stream or a file that loops."""

import io
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media.contrast import UNCHANGED, Contrast
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.limits import DEFAULT_LIMITS
from cosmos_demo.media.pixels import contrast_of, is_high_bit, sample_of
from cosmos_demo.media.render import Geometry, Renderer
from cosmos_demo.media.sampling import fit_size, sample_times
from cosmos_demo.media.source import Source

FRAMES_A_SECOND = 8
LONGEST_SIDE = 960
_SILENT_SECONDS = 5
_CONTRAST_SAMPLES, _CONTRAST_EVERY_SECONDS = 10, 2
_MOST_SENT_PIXELS = 1920 * 1920


@dataclass(frozen=True)
class Camera:
    # A stream's address can hold a password.
    place: str = field(repr=False)

    def __post_init__(self) -> None:
        if "://" in self.place and not self._is_stream:
            raise UserError(
                "The camera's address does not start with rtsp:// or rtsps://.",
                "Give such an address, a device such as /dev/video0, or a video file.",
            )
        # A device or a stream may come later. A file that is wrong now stays wrong.
        if not (self._is_stream or self._is_device):
            open_footage(Source(self.place, DEFAULT_LIMITS, None))

    @property
    def label(self) -> str:
        if self._is_stream:
            return "Network camera"
        return "Attached camera" if self._is_device else "Looping clip"

    def frames(self, stop: threading.Event) -> Iterator[np.ndarray]:
        """Goes on until `stop` is set, or raises a `UserError` when the source is lost."""
        if not (self._is_stream or self._is_device):
            yield from self._looping(stop)
            return
        try:
            yield from self._received(stop)
            cause = "it ended"
        except (av.ExitError, TimeoutError):
            cause = "it is silent"
        except (av.FFmpegError, OSError, IndexError) as error:
            # Not the whole error, which quotes the address.
            cause = str(getattr(error, "strerror", None) or "it has no video").lower()
        if not stop.is_set():
            raise UserError(f"The {self.label.lower()} gives no picture ({cause}).")

    @property
    def _is_stream(self) -> bool:
        return self.place.casefold().startswith(("rtsp://", "rtsps://"))

    @property
    def _is_device(self) -> bool:
        return self.place.startswith("/dev/") and not Path(self.place).is_file()

    def _received(self, stop: threading.Event) -> Iterator[np.ndarray]:
        how: dict[str, Any] = {"format": "v4l2"}
        if self._is_stream:
            # Over UDP, a lost packet smears every frame up to the next keyframe.
            how = {"format": "rtsp", "options": {"rtsp_transport": "tcp"}}
        with av.open(self.place, "r", timeout=_SILENT_SECONDS, **how) as source:
            stream, renderer, due = source.streams.video[0], None, 0.0
            heard_at, recent = math.inf, _RecentContrast()
            for packet in source.demux(stream):
                if stop.is_set():
                    return
                # When a read times out, FFmpeg hands over an old packet that it had held back.
                if time.monotonic() - heard_at > 0.9 * _SILENT_SECONDS:
                    raise TimeoutError
                heard_at = time.monotonic()
                try:
                    decoded = packet.decode()
                except av.InvalidDataError:
                    continue
                # Every frame is decoded and most are dropped, so that none waits in a buffer.
                if decoded and (now := time.monotonic()) >= due:
                    frame, due = decoded[-1], now + 1 / FRAMES_A_SECOND
                    if renderer is None:
                        geometry = Geometry.of(stream, frame)
                        size = fit_size(geometry.shown_size(frame), None, LONGEST_SIDE)
                        renderer = Renderer(geometry, size, UNCHANGED)
                    if is_high_bit(frame):
                        renderer.contrast = recent.update(frame, now)
                    yield renderer.render(frame)

    def _looping(self, stop: threading.Event) -> Iterator[np.ndarray]:
        while not stop.is_set():
            source = Source(self.place, replace(DEFAULT_LIMITS, max_work_seconds=60), None)
            footage, began, shown = open_footage(source), time.monotonic(), None
            targets = sample_times(footage.duration, FRAMES_A_SECOND, 2**31)
            for at, frame in footage.frames_at(targets, fit_size(footage.size, None, LONGEST_SIDE)):
                # A picture, or a clip that stands still, is shown again as a camera would.
                while (early := began + at - time.monotonic()) > 0:
                    if stop.wait(min(early, 1)):
                        return
                    if early > 1 and shown is not None:
                        yield shown
                yield (shown := frame)
                source.renew()
                if stop.is_set():
                    return
            stop.wait(1 / FRAMES_A_SECOND)


class _RecentContrast:
    """A live source has no whole clip to judge by, so its contrast follows the last few seconds."""

    def __init__(self) -> None:
        self._samples: deque[np.ndarray] = deque(maxlen=_CONTRAST_SAMPLES)
        self._contrast, self._due = UNCHANGED, 0.0

    def update(self, frame: av.VideoFrame, now: float) -> Contrast:
        if now >= self._due:
            self._samples.append(sample_of(frame))
            self._contrast = contrast_of(self._samples, frame)
            self._due = now + _CONTRAST_EVERY_SECONDS
        return self._contrast


def read_sent_frame(jpeg: bytes) -> np.ndarray:
    """One frame from a browser's camera."""
    try:
        with Image.open(io.BytesIO(jpeg), formats=("JPEG",)) as image:
            if image.width * image.height <= _MOST_SENT_PIXELS:
                image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
                return np.array(image.convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        pass
    raise UserError("The camera sent something that is not a frame.", "Reload the page.")
