"""A decoded frame's values at their full precision, and the contrast that they call for."""

from collections.abc import Sequence

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from cosmos_demo.media.colour import is_ordinary_colour
from cosmos_demo.media.contrast import Contrast, for_high_bits, for_transparency, subsample

_FLOAT_MARKS = ("f16", "f32")


def to_array(frame: av.VideoFrame, pixel_format: str = "rgb24") -> np.ndarray:
    """A frame's own methods leave a scaler's threads behind, on which a later fork hangs."""
    return VideoReformatter().reformat(frame, format=pixel_format, threads=1).to_ndarray()


def has_alpha(frame: av.VideoFrame) -> bool:
    return any(component.is_alpha for component in frame.format.components)


def is_high_bit(frame: av.VideoFrame) -> bool:
    """Whether it may hold measurements. Cameras film in 10-bit grey and up to 12-bit colour."""
    if has_alpha(frame) or not is_ordinary_colour(frame.color_trc, frame.color_primaries):
        return False
    return frame.format.components[0].bits > (10 if _is_grey(frame) else 12)


def needs_contrast(frame: av.VideoFrame) -> bool:
    return has_alpha(frame) or is_high_bit(frame)


def high_bit_values(frame: av.VideoFrame) -> np.ndarray:
    """Grey or RGB. Grey and floats bypass FFmpeg's scaler, which would clip them."""
    if _is_grey(frame):
        plane, bits = frame.planes[0], frame.format.components[0].bits
        order, kind = ">" if frame.format.is_big_endian else "<", "f" if _is_float(frame) else "u"
        rows = np.frombuffer(memoryview(plane), f"{order}{kind}{4 if bits > 16 else 2}")
        return rows.reshape(frame.height, -1)[:, : frame.width]
    if frame.format.name.startswith(("gbrpf32", "rgbf32")):
        return frame.to_ndarray()
    return to_array(frame, "gbrpf32le" if _is_float(frame) else "rgb48le")


def sample_of(frame: av.VideoFrame) -> np.ndarray:
    return subsample(to_array(frame, "rgba") if has_alpha(frame) else high_bit_values(frame))


def contrast_of(samples: Sequence[np.ndarray], like: av.VideoFrame) -> Contrast:
    """For samples of frames in the same format as `like`."""
    if has_alpha(like):
        return for_transparency(samples)
    bits = like.format.components[0].bits if _is_grey(like) else 16
    return for_high_bits(samples, 1 if _is_float(like) else 2**bits - 1)


def _is_grey(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith("gray")


def _is_float(frame: av.VideoFrame) -> bool:
    return any(mark in frame.format.name for mark in _FLOAT_MARKS)
