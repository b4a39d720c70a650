"""Generate an image or a video."""

import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.generators import Generator as GeneratorModel
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Generated, Note, Saved
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.media import Limits, crop_to, read_ending
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.profiles import LOCAL, Profile
from cosmos_demo.results import Record, Result
from cosmos_demo.run import RunContext, stream_events
from cosmos_demo.workflows.guarding import Screener, Screening
from cosmos_demo.workflows.json_prompts import overwritten_fields
from cosmos_demo.workflows.recipes import GenerateOptions, frame_rate, make_recipe, recipe_warnings

Frames = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class GenerateRequest:
    options: GenerateOptions
    model: str | None = None
    # A picture to animate or a clip to continue, or the frames that an earlier result began with.
    start: Path | MemoryFrames | Frames = ()
    previews: bool = False
    # The time in the clip to continue from, if not its end.
    until: float | None = None
    # The rate at which the clip was recorded, if it has no timestamps.
    source_fps: float | None = None

    def __post_init__(self) -> None:
        mode = MODES[self.options.mode]
        if mode.start_frames and not self.start:
            raise UserError("There is nothing to start from.", "Add a picture or a clip.")
        if self.start and not mode.start_frames:
            raise UserError(
                f"The {mode.name} mode does not start from a picture or a clip.",
                "Choose another mode, or leave the file out.",
            )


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

    def _make(self, request: GenerateRequest, run: RunContext) -> Result:
        model = self.manager.generator(request.model)
        job, warnings = _prepare(request, model, self.profile.limits, run.stop)
        # Check that the model can run before downloading the guard, and screen the prompt
        # before downloading the model.
        self.manager.plan(model)
        if job.recipe.tensor_cores:
            self._check_tensor_cores(job.recipe.tensor_cores, model)
        self.manager.download_bytes(model)
        screening = None
        if traits_for(model).screens_prompts:
            job = replace(job, guardrail=self.guardrail)
        elif self.guardrail and model.capabilities.guarded:
            screening = self._screener.screen(job.recipe.prompt, run)
            warnings += screening.notes
            job = self._with_faces_blurred(job, request, screening, run)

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
        return Result(record, frames, made.sound, job.start)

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


def _prepare(
    request: GenerateRequest, model: GeneratorModel, limits: Limits, stop: threading.Event
) -> tuple[GenerateJob, list[str]]:
    options, start, warnings = request.options, request.start, []
    mode = MODES[options.mode]
    if isinstance(start, tuple):
        still = len(start) == 1
    else:
        rate = frame_rate(options, model)
        ending = read_ending(
            start,
            mode.start_frames,
            rate,
            until=request.until,
            limits=limits,
            stop=stop,
            source_fps=request.source_fps,
        )
        start, warnings, still = tuple(ending.frames), [*ending.warnings], not any(ending.times)
    if still and mode.start_frames > 1:
        if mode.for_a_picture is None:
            raise UserError(f"The {mode.name} mode needs a clip.", "Give one, not a picture.")
        mode = MODES[mode.for_a_picture]
    start = start[-mode.start_frames :]
    start_size = (start[0].shape[1], start[0].shape[0]) if start else None
    recipe = make_recipe(replace(options, mode=mode.name), model, start_size)
    if overwritten := overwritten_fields(options.prompt, recipe):
        warnings.append(f"The job's settings replaced the JSON prompt's {', '.join(overwritten)}.")
    if model.miniature and start_size and start_size not in model.capabilities.sizes:
        warnings.append(
            f"{model.name} knows only its own pictures, so it turns any other into coloured shapes."
        )
    start = tuple(crop_to(frame, (recipe.width, recipe.height)) for frame in start)
    return GenerateJob(recipe, start, request.previews), warnings + recipe_warnings(recipe, model)


def _guardrail_claim(model: GeneratorModel, screening: Screening | None, wanted: bool) -> str:
    if screening:
        return screening.guard.claim
    if traits_for(model).screens_prompts and wanted:
        return "The server was asked to screen it, and does not say whether it did"
    if model.capabilities.guarded:
        return "Not screened: the guardrail was turned off"
    return "Not screened: a miniature needs no guardrail"
