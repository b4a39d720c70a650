"""Turn a decoded frame into the picture that a player would show."""

from dataclasses import dataclass

import av
import av.filter
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from cosmos_demo.media.colour import to_ordinary_colour
from cosmos_demo.media.contrast import Contrast, to_8_bits
from cosmos_demo.media.pixels import has_alpha, high_bit_values, is_high_bit
from cosmos_demo.media.sampling import Size

# AVColorSpace values that the scaler accepts: RGB, BT.709, FCC, both BT.601, 240M and BT.2020.
_KNOWN_MATRICES = (0, 1, 4, 5, 6, 7, 9)
# Without the last two, the scaler's shortcuts darken every pixel by about two levels.
_SCALING = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


@dataclass(frozen=True)
class Geometry:
    """How stored pixels map to the screen. The flips apply after the transposition."""

    pixel_aspect: float
    transposed: bool
    flipped_x: bool
    flipped_y: bool

    @classmethod
    def of(cls, stream: av.VideoStream, frame: av.VideoFrame) -> "Geometry":
        aspect = float(stream.sample_aspect_ratio or 1)
        if not 1 / 4 <= aspect <= 4:
            aspect = 1
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(aspect, False, False, False)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(aspect, True, c < 0, b < 0)
        return cls(aspect, False, a < 0, d < 0)

    @property
    def is_mirrored(self) -> bool:
        return self.transposed ^ self.flipped_x ^ self.flipped_y

    @property
    def is_turned(self) -> bool:
        return self.transposed or self.flipped_x or self.flipped_y

    def shown_size(self, frame: av.VideoFrame) -> Size:
        width = max(1, round(frame.width * self.pixel_aspect))
        return (frame.height, width) if self.transposed else (width, frame.height)


class Renderer:
    """Gives upright RGB arrays of one size. Scales first, so that the rest is cheap."""

    def __init__(self, geometry: Geometry, size: Size, contrast: Contrast) -> None:
        self.contrast = contrast
        self._geometry = geometry
        self._size = size
        self._scaler = VideoReformatter()

    def render(self, frame: av.VideoFrame) -> np.ndarray:
        geometry = self._geometry
        width, height = self._inner_size(geometry.shown_size(frame))
        rgb = self._scale(frame, *((height, width) if geometry.transposed else (width, height)))
        rgb = to_ordinary_colour(rgb, frame.color_trc, frame.color_primaries)
        if geometry.transposed:
            rgb = rgb.transpose(1, 0, 2)
        rgb = rgb[:: -1 if geometry.flipped_y else 1, :: -1 if geometry.flipped_x else 1]
        canvas = np.zeros((self._size[1], self._size[0], 3), np.uint8)
        left, top = (self._size[0] - width) // 2, (self._size[1] - height) // 2
        canvas[top : top + height, left : left + width] = rgb
        return canvas

    def _inner_size(self, shown: Size) -> Size:
        """A stream can change shape part-way. Such frames get bars rather than a stretch."""
        scale = min(self._size[0] / shown[0], self._size[1] / shown[1])
        width, height = (max(1, round(side * scale)) for side in shown)
        slack = 1 + max(self._size) / min(self._size)  # What rounding the short side can cause.
        if self._size[0] - width <= slack and self._size[1] - height <= slack:
            return self._size
        return width, height

    def _scale(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        matrix = None if frame.colorspace in _KNOWN_MATRICES else _customary_matrix(frame)
        if frame.interlaced_frame:
            frame = _top_field(frame)
        if self.contrast.levels and is_high_bit(frame):
            # Before scaling, which would smear an invalid pixel's value over its neighbours.
            visible = to_8_bits(high_bit_values(frame), *self.contrast.levels)
            frame = av.VideoFrame.from_ndarray(visible, "gray" if visible.ndim == 2 else "rgb24")
        transparent = has_alpha(frame)
        pixels = self._scaler.reformat(
            frame,
            width,
            height,
            "rgba" if transparent else "rgb24",
            src_colorspace=matrix,
            interpolation=_SCALING,
            threads=1,
        ).to_ndarray()
        if not transparent:
            return pixels
        opacity = pixels[..., 3:] / np.float32(255)
        behind = self.contrast.background * (1 - opacity)
        return (pixels[..., :3] * opacity + behind).round().astype(np.uint8)


def _customary_matrix(frame: av.VideoFrame) -> Colorspace:
    """Players take untagged HD as BT.709, where FFmpeg would take all of it as BT.601."""
    is_hd = min(frame.width, frame.height) >= 720 or frame.width >= 1280
    return Colorspace.ITU709 if is_hd else Colorspace.ITU601


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Every other line. Blending with neighbouring frames would mean decoding those too."""
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
        ),
        graph.add("field", "top"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    return graph.vpull()
