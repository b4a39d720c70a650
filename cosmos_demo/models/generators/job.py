"""What a generator is asked to do. Jobs are frozen and pickle."""

from dataclasses import dataclass

import numpy as np

from cosmos_demo.catalog.guards import Guard
from cosmos_demo.recipe import Recipe


@dataclass(frozen=True)
class GenerateJob:
    recipe: Recipe
    # The frames to start from: RGB uint8, already at the recipe's size.
    start: tuple[np.ndarray, ...] = ()
    previews: bool = False
    subject: tuple[str, ...] = ()
    # Whether a server should use its own guardrail. Locally, the guard is a separate job.
    guardrail: bool = True
    # It blurs the faces in previews, which cannot wait in the queue for a job of their own.
    preview_guard: Guard | None = None
