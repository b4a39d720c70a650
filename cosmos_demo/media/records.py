"""Frames and sound in memory. Models need these, and no codec."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Clip:
    """Upright RGB uint8 frames of one size, and when each is shown, in seconds from the start."""

    frames: list[np.ndarray]
    times: list[float]
    duration: float
    is_picture: bool = False
    warnings: tuple[str, ...] = ()
    # Whether the limit on frames made it sparser than the rate that was asked for.
    thinned: bool = False


@dataclass(frozen=True)
class Sound:
    # float32 from -1 to 1, as channel × sample.
    samples: np.ndarray
    rate: int
