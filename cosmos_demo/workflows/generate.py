"""Generate an image or a video."""

import threading
from collections.abc import Callable, Generator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.generators import Generator as GeneratorModel
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Generated, Note, Saved
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.models.generators.job import Frames, GenerateJob
from cosmos_demo.profiles import LOCAL, Profile
from cosmos_demo.recipe import Recipe
from cosmos_demo.results import Record, Result
from cosmos_demo.run import RunContext, stream_events
from cosmos_demo.workflows.generate_inputs import (
    GenerateRequest,
    prepare_job,
    with_computed_controls,
)
from cosmos_demo.workflows.guarding import Screener, Screening

__all__ = ["Frames", "GenerateRequest", "GenerateWorkflow"]


class GenerateWorkflow:
    def __init__(
        self, manager: Manager, *, guardrail: bool = True, profile: Profile = LOCAL
    ) -> None:
        self.profile = profile
        self.manager = manager
        self.guardrail = guardrail
        self._screener = Screener(manager)

    def generate(
        self,
        request: GenerateRequest,
        save: Callable[[Result], Path],
        stop: threading.Event | None = None,
    ) -> Generator[Event, None, None]:
        """Ends with `Saved`, or raises `Stopped`."""

        def work(run: RunContext) -> None:
            result = self._make(request, run)
            run.progress("Saving")
            run.emit(Saved(save(result), result.record))

        return stream_events(work, stop)

    def check(self, request: GenerateRequest) -> Recipe:
        """Every check that needs no model loaded. It reads the request's files."""
        return self._prepare(request, RunContext())[1].recipe

    def _prepare(
        self, request: GenerateRequest, run: RunContext
    ) -> tuple[GeneratorModel, GenerateJob, list[str]]:
        model = self.manager.generator(request.model)
        job, warnings = prepare_job(request, model, self.profile, run)
        self.manager.plan(model)
        if job.recipe.tensor_cores:
            self._check_tensor_cores(job.recipe.tensor_cores, model)
        if job.recipe.approximate and model.server:
            raise UserError(
                f"{model.server} cannot be asked to skip steps.",
                "Turn “approximate” off. The server has its own --cache-backend.",
            )
        return model, job, warnings

    def _make(self, request: GenerateRequest, run: RunContext) -> Result:
        # Check that the model can run before downloading the guard, and screen the prompt
        # before downloading the model.
        model, job, warnings = self._prepare(request, run)
        self.manager.download_bytes(model)
        screening = None
        if traits_for(model).screens_prompts:
            job = replace(job, guardrail=self.guardrail)
        elif self.guardrail and model.capabilities.guarded:
            screening = self._screener.screen(job.recipe.prompt, run)
            warnings += screening.notes
            job = self._with_faces_blurred(job, request, screening, run)
        start, job = job.start, with_computed_controls(job, run)

        def keep_notes(event: Event) -> None:
            if isinstance(event, Note):
                warnings.append(event.text)
            run.emit(event)

        made = self.manager.complete(model, job, Generated, run.emitting_to(keep_notes))
        frames = made.frames
        if screening:
            frames = self._screener.blur_faces(screening, frames, run)
        if made.unknown_words:
            warnings.append(f"{model.name} does not know: {', '.join(made.unknown_words[:12])}.")
        record = Record(
            recipe=job.recipe,
            model=model.id,
            model_name=model.name,
            miniature=model.miniature,
            backend=made.backend,
            precision=made.precision,
            arithmetic=made.arithmetic,
            device=made.device,
            seconds=round(made.seconds, 3),
            tiled=made.tiled,
            guardrail=_guardrail_claim(model, screening, self.guardrail),
            guardrail_ran=screening is not None,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            warnings=tuple(warnings),
            held_bytes=made.held_bytes,
            peak_bytes=made.peak_bytes,
        )
        actions = job.actions if made.actions is None else made.actions
        return Result(record, frames, made.sound, start, actions, job.controls)

    def _check_tensor_cores(self, precision: str, model: GeneratorModel) -> None:
        name, remedy = precision.upper(), "Generate without them."
        if not traits_for(model).local:
            raise UserError(f"A server cannot be asked to use {name} tensor cores.", remedy)
        if not (hardware := self.manager.hardware()).has_tensor_cores(precision):
            raise UserError(
                f"The {hardware.device_name} has no {name} tensor cores.",
                f"{remedy} They need a GPU such as {TENSOR_CORES[precision][1]}.",
            )

    def _with_faces_blurred(
        self, job: GenerateJob, request: GenerateRequest, screening: Screening, run: RunContext
    ) -> GenerateJob:
        """In the frames that it starts from, and in its previews."""
        if not screening.guard.blurs_faces:
            return job
        start = job.start
        # Not a stored result's own frames, with which a second blur would not repeat it.
        if not isinstance(request.start, tuple):
            start = tuple(self._screener.blur_faces(screening, np.stack(start), run))
        return replace(job, start=start, preview_guard=screening.guard)


def _guardrail_claim(model: GeneratorModel, screening: Screening | None, wanted: bool) -> str:
    if screening:
        return screening.guard.claim
    if traits_for(model).screens_prompts and wanted:
        return "The server was asked to screen it, and does not say whether it did"
    if model.capabilities.guarded:
        return "Not screened: the guardrail was turned off"
    return "Not screened: a miniature needs no guardrail"
