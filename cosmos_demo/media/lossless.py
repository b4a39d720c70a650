"""Frames stored exactly, as FFV1 video."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

from cosmos_demo.media.pixels import to_array
from cosmos_demo.storage import atomically


def write_lossless(path: Path, frames: Sequence[np.ndarray]) -> None:
    with atomically(path) as partial, av.open(f"file:{partial}", "w", "matroska") as output:
        # Level 3 checks each slice, and codes them on several threads.
        stream = output.add_stream("ffv1", options={"level": "3"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "bgr0"
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(stream.encode(None))


def read_frames(path: Path, container: str = "matroska") -> tuple[np.ndarray, ...]:
    """Every frame of a file that the app wrote. Raises `ValueError` if it cannot be read."""
    try:
        with av.open(f"file:{path}", "r", container) as file:
            return tuple(to_array(frame) for frame in file.decode(video=0))
    except (av.FFmpegError, IndexError) as error:
        raise ValueError("not a video") from error
