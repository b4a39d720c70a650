"""Reads from a clip's pixels, by fixed rules, how far the car drove and how far it turned."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scripts.pocket.drive.render import EYE_HEIGHT, FOCUS, HORIZON, PANORAMA, STRIPE
from scripts.pocket.drive.world import UNITS_A_METRE

_SKY_ROWS, _MOST_SHIFT, _FRAMES_APART = slice(8, 72), 72, 4
_VERGE = 24
# Two light and two dark stripes of grass.
_DEPTHS = 4 + np.arange(96) * 4 * STRIPE / 96
# Less than this in a move counts as none.
_LEAST_METRES, _LEAST_DEGREES = 2, 10


class Move(NamedTuple):
    """Metres ahead, and degrees to the right."""

    metres: float
    degrees: float

    @property
    def direction(self) -> tuple[int, int]:
        """1, 0 or -1 for ahead and for right."""
        return (
            int(np.sign(self.metres)) * (abs(self.metres) > _LEAST_METRES),
            int(np.sign(self.degrees)) * (abs(self.degrees) > _LEAST_DEGREES),
        )


def judge(frames: Sequence[np.ndarray] | np.ndarray) -> Move:
    """For 4k+1 frames of bytes."""
    grey = np.asarray(frames, np.float32).mean(3)
    phases = np.unwrap([_stripe_phase(frame) for frame in grey])
    pixels = sum(_sky_shift(*pair) for pair in pairwise(grey[::_FRAMES_APART]))
    return Move(float(phases[-1] - phases[0]) * STRIPE / math.pi, pixels * 360 / PANORAMA)


def move_in(rows: np.ndarray) -> Move:
    """What action rows add up to."""
    radians = np.arctan2(-rows[:, 5], rows[:, 3]).sum()
    return Move(float(rows[:, 2].sum()) / UNITS_A_METRE, math.degrees(radians))


def _sky_shift(before: np.ndarray, after: np.ndarray) -> int:
    """How many pixels the sky slid to the left."""
    middle = after[_SKY_ROWS, _MOST_SHIFT:-_MOST_SHIFT]
    windows = np.lib.stride_tricks.sliding_window_view(before[_SKY_ROWS], middle.shape)[0]
    # The root keeps a passing tree from outweighing the mountains.
    return int(np.sqrt(np.abs(windows - middle)).mean((1, 2)).argmin()) - _MOST_SHIFT


def _stripe_phase(frame: np.ndarray) -> float:
    # A tree hides one verge at a time, and is darker than the grass.
    grass = np.maximum(frame[:, :_VERGE].mean(1), frame[:, -_VERGE:].mean(1))
    along = np.interp(HORIZON + FOCUS * EYE_HEIGHT / _DEPTHS, np.arange(len(grass)) + 0.5, grass)
    return float(np.angle(along @ np.exp(-1j * math.pi * _DEPTHS / STRIPE)))
