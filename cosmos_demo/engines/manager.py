"""The engine manager: the one way to a model, and the only thing that holds one."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.registry import backend_named, building_backend, traits_for
from cosmos_demo.backends.server.servers import NO_SERVERS, Servers
from cosmos_demo.catalog import Model
from cosmos_demo.catalog.generators import Generator as GeneratorModel
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.clip_budget import ClipBudget, default_budget
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.loader import Loader, fallback_key
from cosmos_demo.engines.names import Names
from cosmos_demo.engines.planner import LOCALLY, Overrides, plans_for, split_via
from cosmos_demo.engines.pool import Pool
from cosmos_demo.engines.recovery import surviving_oom
from cosmos_demo.engines.runner import Runner
from cosmos_demo.engines.scheduler import QueueLimit, Scheduler, Ticket
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware, Memory
from cosmos_demo.hub import Files
from cosmos_demo.models.kinds import kind_of
from cosmos_demo.models.loaded import Job
from cosmos_demo.models.plan import Builds, Plan
from cosmos_demo.profiles import LOCAL
from cosmos_demo.run import Events, RunContext, stream_events

if TYPE_CHECKING:
    from cosmos_demo.engines.zerogpu.workers import Workers

Outcome = TypeVar("Outcome")


class Manager:
    def __init__(
        self,
        backend: str | None = None,
        detect: Callable[[], Hardware] = detect_hardware,
        precision: str | None = None,
        servers: Servers = NO_SERVERS,
    ) -> None:
        """Naming a local `backend` passes over the `servers`."""
        overrides = Overrides(backend, precision)
        traits = backend_named(backend).traits if backend else None
        if traits and not traits.local and not servers:
            raise UserError(f"The {backend} backend needs a server.", "Give one with --server URL.")
        self.detect = detect
        self._servers = NO_SERVERS if traits and traits.local else servers
        if precision and not self.hosts(Reasoner):
            raise UserError("A server chooses its own precision.", "Leave --precision out.")
        self._pool = Pool()
        self._loader = Loader(self._pool, detect, overrides)
        self._scheduler = Scheduler()
        self._runner = Runner(self._pool, self._loader, self._scheduler, self.plan)
        self._workers: Workers | None = None
        self.queue_limit = QueueLimit(LOCAL.most_requests)
        self.names = Names(self._loader.hardware, self.plan, self._servers)
        self._local_names = Names(self._loader.hardware, self.plan) if self._servers else self.names

    def close(self) -> None:
        """Unload everything, which ends any process that was started for a model."""
        if loaded := self.loaded():
            self._pool.unload(*loaded)

    def hardware(self) -> Hardware:
        """The machine now. Memory that loaded models hold counts as free: they can be evicted."""
        return self._loader.hardware()

    def reasoner(self, name: str | None = None) -> Reasoner:
        """The model with this name, Hub id or folder. With no name, this machine's default.

        The name may end in how the model is to run: see `split_via`.
        """
        plain, via = split_via(name or "")
        if not via:
            return self.names.reasoner(name)
        model = self._local_names.reasoner(plain)
        return model if via == LOCALLY else replace(model, via=via)

    def fetch_reasoner(self, name: str | None, run: RunContext) -> Reasoner:
        """As `reasoner`, but with no NVIDIA GPU a default is downloaded now, or else replaced."""
        while True:
            model = self.reasoner(name)
            if name or model.family.stand_in or self.is_ready(model) or self.hardware().nvidia:
                return model
            try:
                self.files(model).fetch(run)
                return model
            except UserError as error:
                self.names.give_up_on(model)
                run.note(f"{error} So {self.reasoner(None).name} answers instead.")

    def clip_budget(self, model: Reasoner) -> ClipBudget:
        with suppress(UserError):
            return default_budget(model.family, self.plan(model))
        return default_budget(model.family, None)

    def generator(self, name: str | None = None) -> GeneratorModel:
        plain, via = split_via(name or "")
        if via not in ("", LOCALLY):
            raise UserError("A generator runs as its checkpoint says.", f"Leave out “via {via}”.")
        return self._local_names.generator(plain) if via else self.names.generator(name)

    def other_plans(self, model: Reasoner | GeneratorModel) -> list[Plan]:
        """The ways in which `model` could run here, besides the one that it would."""
        if not traits_for(model).local:
            return []
        hardware, usual = self.hardware(), self.plan(model)
        plans = plans_for(model, hardware, self.builds(model, hardware))
        others = {each.label: each for each in reversed(plans) if each.runs}
        return [each for each in reversed(others.values()) if each.label != usual.label]

    def loaded(self) -> dict[str, Plan]:
        return self._pool.loaded()

    def hosts(self, kind: type[Reasoner | GeneratorModel]) -> bool:
        """Whether models of this kind run here by default. If not, they run on a server."""
        return not self._servers.serves(kind)

    def files(self, model: Model) -> Files:
        return kind_of(model).files(model)

    def folder(self, model: Model) -> Path | None:
        """Where its weights are, if they are on this machine."""
        return self.files(model).find() if traits_for(model).local else None

    def download_bytes(self, model: Model) -> int:
        """What its first use would download. ZeroGPU deletes the files of a loaded model."""
        return 0 if self.is_ready(model) else self.files(model).download_bytes()

    def builds(self, model: Model, hardware: Hardware) -> Builds:
        return self._loader.builds(model, self.folder(model), hardware)

    def is_loaded(self, model: Model) -> bool:
        keys = {model.key, fallback_key(model)}
        return traits_for(model).local and bool(keys & self.loaded().keys())

    def is_ready(self, model: Model) -> bool:
        """Whether a job could start with no download and no load."""
        return self.is_loaded(model) or not traits_for(model).local

    def plan_for(self, model: Model, hardware: Hardware, builds: Builds) -> Plan:
        return self._loader.pick(model, hardware, builds)

    def plan(self, model: Model) -> Plan:
        """How `model` runs here, or a `UserError` that says why it cannot."""
        # A server's model may have the id of one that is loaded here.
        local = traits_for(model).local
        if local and (plan := self.loaded().get(model.key)):
            return plan
        # Looking at this machine imports torch, which a served model has no use for.
        hardware = self.hardware() if local else Hardware(Memory(0, 0))
        return self.plan_for(model, hardware, self.builds(model, hardware))

    def run(
        self,
        model: Model,
        job: Job | None,
        stop: threading.Event | None = None,
        *,
        background: bool = False,
    ) -> Events:
        """Download, wait, load and compute. Setting `stop` or closing the generator ends it.

        Any other request stops a `background` job, by setting `stop`.
        """

        def work(run: RunContext) -> None:
            with self.queue_limit.entering():
                if not traits_for(model).local:
                    self._servers.run(model, job, run)
                elif self._workers:
                    self._workers.run(model, job, run)
                else:
                    subject = (model.key, *(job.subject if job else ()))
                    self._runner.run(Ticket(subject, run, background), model, job)

        return stream_events(work, stop)

    def load(self, model: Model, run: RunContext) -> None:
        """Download and load on the caller's thread, which ZeroGPU needs to be the main one."""
        if traits_for(model).local:
            self._runner.run(Ticket((model.key,), run, loads=True), model, None)

    def compute_in_workers(self) -> None:
        """For ZeroGPU, before any load. What is loaded then stays, and requests load nothing."""
        from cosmos_demo.engines.zerogpu.workers import Workers

        self._pool.evicts = False
        self._workers = Workers(self._pool)

    def complete(self, model: Model, job: Job, outcome: type[Outcome], run: RunContext) -> Outcome:
        """Run `job` to its end, and give its `outcome` event. The others go to `run`."""
        outcomes = []
        for event in self.run(model, job, run.stop):
            if isinstance(event, outcome):
                outcomes.append(event)
            else:
                run.emit(event)
        return outcomes[-1]

    def preload(self, model: Model, stop: threading.Event) -> None:
        """Load `model` if its files are at hand and nobody is waiting. Never downloads."""
        if folder := self.folder(model):
            background = not self.builds_at_load(model)
            ticket = Ticket((model.key,), RunContext(stop=stop).child(), background, loads=True)
            self._runner.run_quietly(ticket, model, folder, None)

    def builds_at_load(self, model: Model) -> bool:
        """Whether loading it will take minutes, which an interruption would throw away."""
        with suppress(UserError):
            plan, builds = self.plan(model), self.builds(model, self.hardware())
            return backend_named(plan.backend).builds_at_load(plan, builds)
        return False

    def prefill(self, model: Reasoner, job: Job, stop: threading.Event) -> None:
        """Encode a clip before its first question, if `model` is loaded and nobody is waiting."""
        if traits_for(model).local:
            ticket = Ticket((model.key, *job.subject), RunContext(stop=stop), background=True)
            self._runner.run_quietly(ticket, model, None, job)

    def unload(self, model: Model, stop: threading.Event) -> Events:
        def work(run: RunContext) -> None:
            with self._scheduler.turn(Ticket((), run)):
                self._pool.unload(model.key, fallback_key(model))

        return stream_events(work, stop)

    def build(self, request: BuildRequest, stop: threading.Event) -> Events:
        """Build and check an engine. Every model is unloaded for that, and requests wait."""

        def work(run: RunContext) -> None:
            backend, model, here = building_backend(), request.model, self.hardware()
            first = backend.check_build(request, here, self.builds(model, here))
            folder = self.files(model).fetch(run)
            with self._scheduler.turn(Ticket((), run)) as in_turn:
                self._pool.unload(*self.loaded())
                self._loader.avoided.pop(model.key, None)
                with surviving_oom(self._pool, model):
                    backend.build(request, self._loader.request(folder, first, in_turn))

        return stream_events(work, stop)
