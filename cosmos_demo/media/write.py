"""Write video and pictures that every browser shows."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cosmos_demo.media.records import Sound
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.storage import atomically

_TICKS_A_SECOND = 90_000
_BT709_MATRIX = 1


def write_mp4(
    path: Path,
    frames: Iterable[tuple[float, np.ndarray]],
    duration: float | None = None,
    *,
    crf: int = 20,
    preset: str = "veryfast",
    sound: Sound | None = None,
    comment: str = "",
) -> None:
    """Encode (time in seconds, RGB uint8 frame) pairs as H.264, one at a time and atomically.

    The last frame stays until `duration`, or else as long as the one before it. An odd width or
    height loses one pixel, since 4:2:0 colour needs even ones.
    """
    timed = _with_lengths(frames, duration)
    first = next(timed, None)
    if first is None:
        raise ValueError("A video needs at least one frame.")
    with new_mp4(path) as output:
        stream = _add_h264_stream(output, first[2], {"crf": str(crf), "preset": preset})
        if comment:
            output.metadata["comment"] = comment
        if sound is not None:
            _mux_sound(output, sound)
        # The encoder drops each frame's length, which the last one has no other way to state.
        lengths: dict[int | None, int] = {}

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                output.mux(packet)

        # The frames' shared scaler would outlive the file, and its threads hang a later fork.
        scaler = VideoReformatter()
        for start, length, pixels in chain([first], timed):
            frame = scaler.reformat(
                av.VideoFrame.from_ndarray(pixels, "rgb24"),
                stream.width,
                stream.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts, frame.time_base = start, Fraction(1, _TICKS_A_SECOND)
            lengths[start] = length
            encode(frame)
        encode(None)


def write_jpeg(path: Path, frame: np.ndarray) -> None:
    with atomically(path) as partial:
        Image.fromarray(frame).save(partial, "JPEG", quality=90)


def write_png(path: Path, frame: np.ndarray, comment: str = "") -> None:
    notes = PngInfo()
    if comment:
        notes.add_text("Comment", comment)
    with atomically(path) as partial:
        Image.fromarray(frame).save(partial, "PNG", pnginfo=notes)


def thumbnail_jpeg(frame: np.ndarray, height: int = 160) -> bytes:
    """A JPEG of an RGB frame, at most `height` pixels high."""
    image = Image.fromarray(frame)
    size = fit_size(image.size, None, max(image.size) * height / image.height)
    encoded = io.BytesIO()
    image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


@contextmanager
def new_mp4(path: Path) -> Iterator[OutputContainer]:
    """With its index first, so that it plays while it loads."""
    with (
        atomically(path) as partial,
        av.open(f"file:{partial}", "w", "mp4", options={"movflags": "+faststart"}) as output,
    ):
        yield output


def _add_h264_stream(
    output: OutputContainer, sample: np.ndarray, options: dict[str, str]
) -> av.VideoStream:
    # Without this, x264 may encode the same frames differently each time, as seen with AVX-512.
    stream = output.add_stream("libx264", options=options | {"x264-params": "cpu-independent=1"})
    stream.height, stream.width = (max(2, side - side % 2) for side in sample.shape[:2])
    codec = stream.codec_context
    codec.pix_fmt = "yuv420p"
    codec.time_base = Fraction(1, _TICKS_A_SECOND)
    # With B-frames, MP4 gets the length of a clip with uneven frame times wrong.
    codec.max_b_frames = 0
    codec.colorspace, codec.color_range = _BT709_MATRIX, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    return stream


def _mux_sound(output: OutputContainer, sound: Sound) -> None:
    samples = np.ascontiguousarray(sound.samples[:2], np.float32)
    layout = "mono" if len(samples) == 1 else "stereo"
    stream = output.add_stream("aac", rate=sound.rate, layout=layout)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
    frame.sample_rate, frame.pts = sound.rate, 0
    output.mux(stream.encode(frame) + stream.encode(None))


def _with_lengths(
    frames: Iterable[tuple[float, np.ndarray]], duration: float | None
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each frame with its start and its length in ticks."""
    ticked = ((round(time * _TICKS_A_SECOND), pixels) for time, pixels in frames)
    length = _TICKS_A_SECOND
    for current, following in pairwise(chain(ticked, [None])):
        assert current is not None
        start, pixels = current
        if following is not None:
            length = following[0] - start
        elif duration is not None:
            length = max(1, round(duration * _TICKS_A_SECOND) - start)
        if length > 0:
            yield start, length, pixels
