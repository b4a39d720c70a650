"""A scene whose frames show their own number and which way is up, in any format."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from cosmos_demo.media import Clip

WIDTH, HEIGHT, FPS = 192, 96, 20
DIGITS = 12
MARK = (30, 60, 230)
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "x264-params": "keyint=20:scenecut=0:b-adapt=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=20:pools=1"},
    "libsvtav1": {"preset": "12", "g": "20", "svtav1-params": "lp=1"},
    "libvpx": {"deadline": "realtime", "g": "20"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "g": "20"},
    "mpeg2video": {"bf": "2", "g": "12"},
    "mpeg4": {"bf": "2", "g": "12"},
}


def draw(number: int) -> np.ndarray:
    """Binary digits along the top, and a blue mark at the bottom left."""
    frame = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    for place, cell in enumerate(np.split(frame[: HEIGHT // 2], DIGITS, axis=1)):
        cell[:] = 255 * (number >> place & 1)
    frame[HEIGHT // 2 :, : WIDTH // 3] = MARK
    return frame


def number_on(frame: np.ndarray) -> int:
    cells = np.array_split(frame[frame.shape[0] // 4], DIGITS)
    return sum(int(cell.mean() > 128) << place for place, cell in enumerate(cells))


def is_upright(frame: np.ndarray) -> bool:
    height, width, _ = frame.shape
    red, _, blue = frame[height * 3 // 4, width // 6].tolist()
    return blue > red + 80 and abs(width / height - WIDTH / HEIGHT) < 0.1


def assert_true_to_scene(clip: Clip) -> None:
    assert all(is_upright(frame) for frame in clip.frames)
    shown = [number_on(frame) / FPS for frame in clip.frames]
    np.testing.assert_allclose(clip.times, shown, atol=0.002)


def write_video(
    path: Path,
    numbers: Iterable[int] = range(3 * FPS),
    codec: str = "libx264",
    *,
    paint: Callable[[int], np.ndarray] = draw,
    start: float = 0,
    pixel_format: str = "yuv420p",
    matrix: str | None = None,
    options: dict[str, str] | None = None,
    container: str | None = None,
    container_options: dict[str, str] | None = None,
    display_matrix: Sequence[int] | None = None,
    sound: str | None = None,
    **codec_settings: Any,
) -> Path:
    """Frame `n` is shown at `start + n / FPS`. A sound track comes first and lasts 5 seconds."""
    with av.open(f"file:{path}", "w", container, container_options=container_options) as output:
        sound_stream = output.add_stream(sound, 48_000) if sound else None
        stream = output.add_stream(codec, FPS, ENCODER_OPTIONS.get(codec, {}) | (options or {}))
        stream.height, stream.width, channels = paint(0).shape
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1
        for name, value in codec_settings.items():
            setattr(stream.codec_context, name, value)
        if display_matrix:
            a, b, c, d = (value << 16 for value in display_matrix)
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
        if sound_stream:
            add_silence(output, sound_stream)
        for number in numbers:
            frame = av.VideoFrame.from_ndarray(paint(number), "rgba" if channels == 4 else "rgb24")
            frame = frame.reformat(
                format=pixel_format,
                dst_colorspace=matrix,
                dst_color_range=codec_settings.get("color_range"),
                threads=1,
            )
            frame.pts, frame.time_base = number + round(start * FPS), Fraction(1, FPS)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def add_silence(output: av.container.OutputContainer, stream: av.AudioStream) -> None:
    silence = av.AudioFrame.from_ndarray(np.zeros((2, 5 * 48_000), np.float32), "fltp", "stereo")
    silence.sample_rate, silence.pts = 48_000, 0
    output.mux(stream.encode(silence))
    output.mux(stream.encode())


def keep_start(path: Path, fraction: float) -> Path:
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * fraction)])
    return path


def grainy(number: int) -> np.ndarray:
    """The scene with noise in a corner, so that frames outweigh a file's headers."""
    frame = draw(number)
    frame[-32:, -64:] = np.random.default_rng(number).integers(0, 256, (32, 64, 3))
    return frame
