"""Split a long job into chunks. Each begins on the frame with which the one before it ends."""

from dataclasses import replace

import numpy as np

from cosmos_demo.catalog.modes import MODES
from cosmos_demo.models.generators.decoding import Decoded
from cosmos_demo.models.generators.job import GenerateJob


def chunk_job(job: GenerateJob, number: int, previous: Decoded | None) -> GenerateJob:
    recipe = job.recipe
    if recipe.chunk is None:
        return job
    first, count = number * recipe.chunk, recipe.chunk_frames
    start = (previous.frames[-1],) if previous else job.start
    if not MODES[recipe.mode].draws:
        # The last chunk reaches back into the one before, so that no frame has to be made up.
        first = min(first, recipe.frames - count)
        start = start[first : first + count]
    return replace(
        job,
        recipe=replace(recipe, frames=count),
        start=start,
        actions=None if job.actions is None else job.actions[first : first + recipe.chunk],
        controls={
            name: _mirrored_to(count, frames[first : first + count])
            for name, frames in job.controls.items()
        },
        last_frame=previous.last_frame if previous else None,
    )


def joined_frames(job: GenerateJob, chunks: list[Decoded]) -> np.ndarray:
    first, *later = (chunk.frames for chunk in chunks)
    frames = np.concatenate([first, *(each[1:] for each in later)]) if later else first
    return frames[: job.recipe.frames]


def joined_actions(job: GenerateJob, chunks: list[np.ndarray]) -> np.ndarray:
    """Where the last chunk overlaps the one before, the earlier one's rows stay."""
    *whole, last = chunks
    missing = job.recipe.frames - 1 - sum(map(len, whole))
    return np.concatenate([*whole, last[-missing:]])


def _mirrored_to(count: int, frames: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    """As diffusers fills a control's last chunk. What is made from the filling is dropped."""
    while len(frames) < count:
        frames += frames[:0:-1] or frames
    return frames[:count]
