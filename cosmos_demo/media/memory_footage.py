"""Frames in memory, read like a file: turned upright, in sRGB, and never compressed."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageOps

from cosmos_demo.errors import UserError
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.media.picture import contrast_of_images, sample_image, scale_to_rgb
from cosmos_demo.media.sampling import Size, nearest
from cosmos_demo.media.source import Source

_CONTRAST_SAMPLES = 8


class MemoryFootage:
    def __init__(self, source: Source, frames: MemoryFrames) -> None:
        self._source, self._pictures = source, frames.pictures
        self.frame_count = count = len(frames.pictures)
        if count > 1 and not source.fps:
            raise UserError(
                f"These {count:,} frames have no frame rate.",
                "Say how many were recorded each second, as in source_fps=30.",
            )
        self._rate = source.fps or 1
        self.duration = count / self._rate if count > 1 else 0.0
        source.check_length(self.duration)
        first = self._image(0)
        self.size = first.size
        spread = map(self._image, range(0, count, math.ceil(count / _CONTRAST_SAMPLES)))
        samples = [sample_image(image) for image in spread if image.mode == first.mode]
        self._contrast = contrast_of_images(samples, first.mode)
        self.warnings = self._contrast.warnings(source.name)

    def frames_at(self, targets: Sequence[float], size: Size) -> Iterator[tuple[float, np.ndarray]]:
        timed = ((number / self._rate, number) for number in range(self.frame_count))
        for time, number in nearest(timed, targets):
            self._source.check()
            image = self._image(number)
            if image.size != self.size:
                raise UserError(
                    f"Frame {number} is {image.width}×{image.height} pixels, and frame 0 is "
                    f"{self.size[0]}×{self.size[1]}.",
                    "Give frames of one size.",
                )
            yield time, np.array(scale_to_rgb(image, size, self._contrast))

    def _image(self, number: int) -> Image.Image:
        picture = self._pictures[number]
        if isinstance(picture, np.ndarray):
            return Image.fromarray(picture)
        return ImageOps.exif_transpose(picture)
