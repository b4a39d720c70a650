"""What a guard is asked to do. Jobs are frozen and pickle."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ScreenJob:
    prompt: str
    subject: tuple[str, ...] = ()


@dataclass(frozen=True)
class BlurJob:
    frames: np.ndarray
    subject: tuple[str, ...] = ()
