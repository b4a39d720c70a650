"""Report each denoising step, with the time left and now and then a preview."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from cosmos_demo.events import Emit, Preview, Progress
from cosmos_demo.recipe import Recipe
from cosmos_demo.units import format_duration

# A preview is a real decode of one frame, so it gets a bounded share of the time.
_WORK_FOR_EACH_SECOND_OF_PREVIEW = 10
_LEAST_SECONDS_BETWEEN_PREVIEWS = 0.25


class StepReporter:
    """The pipeline's `callback_on_step_end`, for one of the recipe's chunks."""

    def __init__(
        self,
        recipe: Recipe,
        chunk: int,
        emit: Emit,
        preview: Callable[[Tensor], np.ndarray | None] | None,
    ) -> None:
        self._steps, self._all_steps = recipe.steps, recipe.steps * recipe.chunks
        self._earlier_steps = recipe.steps * chunk
        self._label = f"chunk {chunk + 1} of {recipe.chunks}, " if recipe.chunks > 1 else ""
        self._emit = emit
        self._preview = preview
        self._first_step_ended = 0.0
        self._next_preview = 0.0

    def begin(self) -> None:
        self._emit(Progress("Generating", self._earlier_steps / self._all_steps))

    def __call__(self, pipeline: Any, index: int, timestep: Any, tensors: dict[str, Any]) -> Any:
        latents, done = tensors["latents"], index + 1
        # This also waits for a GPU to finish the step, so the times are accurate.
        if not latents.isfinite().all():
            raise FloatingPointError
        now, detail = time.perf_counter(), f"{self._label}step {done} of {self._steps}"
        to_go = self._all_steps - self._earlier_steps - done
        if done == 1:
            # The first step also encodes the prompts, so its time is left out.
            self._first_step_ended = now
        elif to_go:
            left = (now - self._first_step_ended) / (done - 1) * to_go
            detail += f", {format_duration(left)} left"
        self._emit(Progress("Generating", (self._earlier_steps + done) / self._all_steps, detail))
        if self._preview and done < self._steps and now >= self._next_preview:
            # The scheduler's own estimate of the finished latents.
            frame = self._preview(pipeline.scheduler.model_outputs[-1].reshape(latents.shape))
            if frame is not None:
                self._emit(Preview(frame))
            pause = (time.perf_counter() - now) * _WORK_FOR_EACH_SECOND_OF_PREVIEW
            self._next_preview = time.perf_counter() + max(pause, _LEAST_SECONDS_BETWEEN_PREVIEWS)
        return tensors
