"""Take a job through this machine: download, wait in the queue, load, and compute."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cosmos_demo.backends.base import BeyondLimits
from cosmos_demo.backends.registry import backend_named
from cosmos_demo.catalog import Model
from cosmos_demo.engines.loader import Loader, fallback_key
from cosmos_demo.engines.pool import Pool
from cosmos_demo.engines.recovery import surviving_oom
from cosmos_demo.engines.scheduler import Scheduler, Ticket
from cosmos_demo.errors import Stopped, UserError, is_out_of_memory
from cosmos_demo.events import Answer, Event, Thought
from cosmos_demo.models.kinds import kind_of
from cosmos_demo.models.loaded import Job, NotFinite
from cosmos_demo.models.plan import Plan
from cosmos_demo.run import ComputeThread, RunContext


@dataclass(frozen=True)
class Runner:
    pool: Pool
    loader: Loader
    scheduler: Scheduler
    plan: Callable[[Model], Plan]
    thread: ComputeThread = field(default_factory=ComputeThread)

    def run(self, ticket: Ticket, model: Model, job: Job | None) -> None:
        try:
            # Before the model is loaded, which could evict the copy that has to take this job.
            backend_named(self.plan(model).backend).check_job(model, job)
            return self._serve(ticket, model, model.key, job)
        except BeyondLimits as beyond:
            reason = str(beyond)
        if self.loader.overrides.for_model(model).backend:
            raise UserError(reason, "Ask for less, or leave the backend to the app.")
        ticket.run.note(f"{reason} So it runs on PyTorch.")
        return self._serve(ticket, model, fallback_key(model), job)

    def run_quietly(
        self, ticket: Ticket, model: Model, folder: Path | None, job: Job | None
    ) -> None:
        """With no download and no error. The request that follows meets the error, and shows it."""
        with suppress(Stopped, UserError, BeyondLimits):
            self._take_turn(ticket, model, model.key, folder, job)

    def _serve(self, ticket: Ticket, model: Model, key: str, job: Job | None) -> None:
        while True:
            folder = None
            if key not in self.pool.loaded():
                # Before joining the queue: a download must not hold up loaded models.
                folder = kind_of(model).files(model).fetch(ticket.run)
            if self._take_turn(ticket, model, key, folder, job):
                return
            # It was evicted while this job waited, so its files are needed after all.

    def _take_turn(
        self, ticket: Ticket, model: Model, key: str, folder: Path | None, job: Job | None
    ) -> bool:
        """False if `key` is not loaded when the turn comes, and no `folder` was given."""
        with self.scheduler.turn(ticket) as run:
            return self.thread.call(partial(self._load_and_compute, model, key, folder, job, run))

    def _load_and_compute(
        self, model: Model, key: str, folder: Path | None, job: Job | None, run: RunContext
    ) -> bool:
        with surviving_oom(self.pool, model):
            if self.pool.has_died(key):
                self.pool.unload(key)
                run.note(f"{model.name}'s server had stopped, so it was started again.")
            if key not in self.pool.loaded():
                if folder is None:
                    return False
                self.loader.load(model, key, folder, run)
            if job is not None:
                self._compute_or_step_up(model, key, job, run)
        return True

    def _compute_or_step_up(self, model: Model, key: str, job: Job, run: RunContext) -> None:
        """A job that overflows FP16 runs again in FP32, unless some of its reply has been shown."""
        shown = False

        def emit(event: Event) -> None:
            nonlocal shown
            shown = shown or isinstance(event, Thought | Answer)
            run.emit(event)

        try:
            return self._compute(model, key, job, run.emitting_to(emit))
        except NotFinite:
            load = self.loader.requests[key]
            if not self.loader.step_up(model, load, run):
                raise
        if shown:
            raise UserError(f"{model.name} overflowed in FP16 during this reply.", "Ask again.")
        self.loader.load(model, key, load.folder, run)
        return self._compute(model, key, job, run)

    def _compute(self, model: Model, key: str, job: Job, run: RunContext) -> None:
        """A model that met a bug or NaN, or whose engine failed, is unloaded."""
        try:
            self.pool.run(key, job, run)
        except Exception as error:
            load = self.loader.requests[key]
            shown = backend_named(load.plan.backend).record_failure(model, load, error)
            usual = isinstance(error, Stopped | UserError | BeyondLimits) or is_out_of_memory(error)
            if shown or not usual or isinstance(error, NotFinite):
                _release_frames(error)
                self.pool.unload(key)
            if shown:
                raise shown from None
            raise


def _release_frames(error: BaseException | None) -> None:
    """A traceback's frames refer to the model, and would keep it in memory."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
