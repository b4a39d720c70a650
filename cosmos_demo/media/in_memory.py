"""Frames to bytes and back, for talking to a server."""

import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from cosmos_demo.media.pixels import to_array
from cosmos_demo.media.sampling import Size
from cosmos_demo.media.write import Sound, write_mp4

_NEARLY_LOSSLESS = 14


def jpeg_bytes(frame: np.ndarray, size: Size | None = None) -> bytes:
    image = Image.fromarray(frame)
    image = image.resize(size or image.size, Image.Resampling.BICUBIC)
    return _encoded(image, "JPEG", quality=92)


def png_bytes(frame: np.ndarray) -> bytes:
    return _encoded(Image.fromarray(frame), "PNG")


def mp4_bytes(frames: Sequence[np.ndarray], fps: float) -> bytes:
    # Through a file, since the muxer reopens it to put the index first.
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "frames.mp4"
        timed = ((number / fps, frame) for number, frame in enumerate(frames))
        write_mp4(file, timed, crf=_NEARLY_LOSSLESS)
        return file.read_bytes()


def read_picture_bytes(content: bytes) -> np.ndarray:
    """As a video of one frame. Raises `ValueError` for anything but a picture."""
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP")) as image:
            return np.array(image.convert("RGB"))[None]
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("not a picture") from error


def read_mp4_bytes(content: bytes) -> tuple[np.ndarray, Sound | None]:
    """Every frame, and the sound. Raises `ValueError` for anything but a video."""
    frames, samples, rate = [], [], 0
    as_floats = av.AudioResampler("fltp")
    try:
        with av.open(io.BytesIO(content), "r", format="mp4") as file:
            for part in file.decode(*file.streams.video[:1], *file.streams.audio[:1]):
                if isinstance(part, av.VideoFrame):
                    frames.append(to_array(part))
                elif isinstance(part, av.AudioFrame):
                    samples += [each.to_ndarray() for each in as_floats.resample(part)]
                    rate = part.sample_rate
    except av.FFmpegError as error:
        raise ValueError("not a video") from error
    return np.stack(frames), Sound(np.concatenate(samples, axis=1), rate) if samples else None


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, kind, **options)
    return encoded.getvalue()
