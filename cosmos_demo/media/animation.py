"""Animated GIF, WebP, PNG and AVIF, read with Pillow."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from cosmos_demo.media.picture import contrast_of_images, open_image, sample_image, scale_to_rgb
from cosmos_demo.media.sampling import Size, nearest
from cosmos_demo.media.source import Source

_FRAMES_FOR_CONTRAST = 16


class Animation:
    def __init__(self, source: Source, image: Image.Image) -> None:
        self._source = source
        self._times: list[float] = []
        self.size = image.size
        self.warnings: list[str] = []
        elapsed_ms, samples, every = 0.0, [], 1
        for number, shown_ms in enumerate(self._frame_lengths(image)):
            if number % every == 0:
                samples.append(sample_image(image))
            # The length is not known yet, so the samples are thinned to stay evenly spread.
            if len(samples) == _FRAMES_FOR_CONTRAST:
                samples, every = samples[::2], 2 * every
            self._times.append(elapsed_ms / 1000)
            elapsed_ms += shown_ms
            source.check_length(elapsed_ms / 1000)
        self.duration = elapsed_ms / 1000
        self.frame_count = len(self._times)
        self._contrast = contrast_of_images(samples, image.mode)
        self.warnings += self._contrast.warnings(source.name)

    def frames_at(self, targets: Sequence[float], size: Size) -> Iterator[tuple[float, np.ndarray]]:
        numbered = ((time, number) for number, time in enumerate(self._times))
        with open_image(self._source) as image:
            assert image is not None
            for time, number in nearest(numbered, targets):
                while image.tell() < number:
                    self._source.check()
                    image.seek(image.tell() + 1)
                yield time, np.array(scale_to_rgb(image, size, self._contrast))

    def _frame_lengths(self, image: Image.Image) -> Iterator[float]:
        source = self._source
        while True:
            source.check()
            # A GIF's canvas can grow from one frame to the next.
            source.check_pixels(*image.size, source.limits.max_frame_pixels)
            try:
                image.load()
                shown_ms = image.info.get("duration", 0)
                # Browsers slow such frames down, and animations are made to suit them.
                yield shown_ms if shown_ms > 10 else 100
                image.seek(image.tell() + 1)
            except EOFError:
                return
            except Exception:
                if not self._times:
                    raise
                self.warnings.append(f"{source.name} is damaged, so only its start was read.")
                return
