"""The blur control on which Cosmos3 was trained. NVIDIA computes it with OpenCV."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

# For each level: how much a frame shrinks before the bilateral filter, and how much after it.
SHRINKING = {
    "very_low": (1, 4),
    "low": (4, 4),
    "medium": (2, 10),
    "high": (1, 16),
    "very_high": (4, 16),
}
# The filter's diameter, and its spreads in colour and in space, for each pixel of the longer side.
_DIAMETER, _COLOUR_SPREAD, _SPACE_SPREAD = 30 / 720, 150 / 720, 100 / 720
# So few pixels at a time stay in the processor's cache.
_STRIP_PIXELS = 32_768

Kernel = tuple[int, Callable[[np.ndarray], np.ndarray]]
# Each has its reach, and its weight at a distance. The cubic is OpenCV's, with a = -0.75.
_LINEAR: Kernel = (1, lambda x: 1 - x)
_CUBIC: Kernel = (
    2,
    lambda x: np.where(x < 1, (1.25 * x - 2.25) * x**2 + 1, -0.75 * (x - 1) * (x - 2) ** 2),
)


def blur_control(frame: np.ndarray, level: str, check: Callable[[], None]) -> np.ndarray:
    """Both sides of `frame` are multiples of 4. `check` is called often, and may raise."""
    (before, after), (height, width) = SHRINKING[level], frame.shape[:2]
    blocks = frame.transpose(2, 0, 1).reshape(3, height // before, before, -1, before)
    planes = _bilateral(_levels(blocks.mean(axis=(2, 4))), check)
    planes = _resized(planes, height, width, _LINEAR)
    planes = _resized(planes, height // after, width // after, _CUBIC)
    planes = _resized(planes, height, width, _CUBIC)
    return np.ascontiguousarray(planes.transpose(1, 2, 0), np.uint8)


def _bilateral(planes: np.ndarray, check: Callable[[], None]) -> np.ndarray:
    """Average each pixel with those in a circle around it, the more the closer their colours."""
    height, width = planes.shape[1:]
    side = max(height, width)
    radius = max(1, round(_DIAMETER * side) // 2)
    colour_spread, space_spread = max(1, _COLOUR_SPREAD * side), max(1, _SPACE_SPREAD * side)
    padded = np.pad(planes, ((0, 0), (radius, radius), (radius, radius)), "reflect")
    offsets = [
        (radius + down, radius + across, -0.5 * (distance / space_spread) ** 2)
        for down, across in product(range(-radius, radius + 1), repeat=2)
        if (distance := math.hypot(down, across)) <= radius
    ]
    strips, rows = [], max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        check()
        own = planes[:, top : top + rows]
        total, weights = np.zeros_like(own), np.zeros_like(own[0])
        for down, across, nearness in offsets:
            other = padded[:, top + down : top + down + own.shape[1], across : across + width]
            unlike = np.abs(other - own).sum(axis=0)
            weight = np.exp(unlike * unlike * (-0.5 / colour_spread**2) + nearness)
            total += other * weight
            weights += weight
        strips.append(total / weights)
    return _levels(np.concatenate(strips, axis=1))


def _resized(planes: np.ndarray, height: int, width: int, kernel: Kernel) -> np.ndarray:
    """Unlike Pillow, OpenCV does not widen its kernel when it shrinks a picture."""
    reach, weight_at = kernel
    for length in (width, height):
        before = planes.shape[2]
        centres = (np.arange(length) + 0.5) * before / length - 0.5
        taps = np.floor(centres).astype(int) + np.arange(1 - reach, reach + 1)[:, None]
        weights = weight_at(np.abs(taps - centres)).astype(np.float32)
        planes = (planes[..., taps.clip(0, before - 1)] * weights).sum(axis=2).swapaxes(1, 2)
    return _levels(planes)


def _levels(values: np.ndarray) -> np.ndarray:
    """Each of OpenCV's steps ends in bytes."""
    return np.ascontiguousarray(np.floor(values + 0.5).clip(0, 255), np.float32)
