"""What a generator is asked to do. Jobs are frozen and pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cosmos_demo.catalog.guards import Guard
from cosmos_demo.recipe import Recipe

Frames = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class GenerateJob:
    recipe: Recipe
    # The frames to start from: RGB uint8, already at the recipe's size.
    start: Frames = ()
    previews: bool = False
    subject: tuple[str, ...] = ()
    # Whether a server should use its own guardrail. Locally, the guard is a separate job.
    guardrail: bool = True
    # It blurs the faces in previews, which cannot wait in the queue for a job of their own.
    preview_guard: Guard | None = None
    # The actions to follow: float32, with a row for each frame after the first.
    actions: np.ndarray | None = None
    # In the recipe's order, and with its size and length.
    controls: Mapping[str, Frames] = field(default_factory=dict)
    # In a later chunk: the frame that it shares with the one before, as the decoder gave it.
    last_frame: np.ndarray | None = None
