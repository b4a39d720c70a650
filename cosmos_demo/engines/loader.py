"""Load a model into the pool on its best plan, and step down to the next if that fails."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cosmos_demo.backends.base import Unusable
from cosmos_demo.backends.registry import BACKENDS, backend_named
from cosmos_demo.catalog import Model
from cosmos_demo.engines.planner import Overrides, pick, plans_for
from cosmos_demo.engines.pool import Pool
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadRequest, NotFinite, release_memory
from cosmos_demo.models.plan import OVERFLOWED, Builds, BuildStatus, Plan
from cosmos_demo.run import RunContext


def fallback_key(model: Model) -> str:
    """The pool's name for the copy of `model` that takes the jobs which its engine cannot."""
    return f"{model.key} on PyTorch"


@dataclass(frozen=True)
class Loader:
    pool: Pool
    detect: Callable[[], Hardware]
    overrides: Overrides
    # Plans that failed for a reason that may pass, by model. They are avoided until a restart.
    avoided: dict[str, dict[str, BuildStatus]] = field(default_factory=dict)
    # How each model in the pool was loaded. After a fault, the GPU can no longer be asked.
    requests: dict[str, LoadRequest] = field(default_factory=dict)

    def builds(self, model: Model, source: Path | None, hardware: Hardware) -> Builds:
        found: dict[str, BuildStatus] = {}
        for backend in BACKENDS:
            if source and backend.takes(model):
                found |= backend.builds(model, source, hardware)
        return found | self.avoided.get(model.key, {})

    def hardware(self) -> Hardware:
        found = self.detect()
        # ZeroGPU's record is a constant, which no load changes.
        return (
            found if found.zerogpu else found.with_free(found.memory.free + self.pool.held_bytes())
        )

    def pick(self, model: Model, hardware: Hardware, builds: Builds) -> Plan:
        return pick(model, hardware, self.overrides.for_model(model), builds)

    def request(self, folder: Path, plan: Plan, run: RunContext) -> LoadRequest:
        return LoadRequest(folder, plan, self.hardware(), self._make_room, run, self._unload_all)

    def load(self, model: Model, key: str, folder: Path, run: RunContext) -> None:
        """Every plan is tried at most once: when none is left, `pick` raises."""
        failed = {} if key == model.key else self._all_but_pytorch(model)
        while key not in self.pool.loaded():
            run.progress(f"Loading {model.name}")
            hardware = self.hardware()
            plan = self.pick(model, hardware, {**self.builds(model, folder, hardware), **failed})
            backend, load = backend_named(plan.backend), self.request(folder, plan, run)
            try:
                backend.prepare(model, load)
                self.pool.load(key, plan, hardware.memory.free, partial(backend.load, model, load))
                self.requests[key] = replace(load, run=RunContext())
                return
            except Unusable as failure:
                until = " It is set aside until the app restarts." if failure.temporary else ""
                failed[plan.build_key] = status = BuildStatus("failed", f"{failure}{until}")
                if failure.temporary:
                    self.avoided.setdefault(model.key, {})[plan.build_key] = status
                run.note(f"{plan.label}: {status.reason}")
            except NotFinite as error:
                # Its frames hold the model, whose memory the next plan must count as free.
                traceback.clear_frames(error.__traceback__)
                release_memory()
                if not self.step_up(model, load, run):
                    raise
            release_memory()

    def step_up(self, model: Model, load: LoadRequest, run: RunContext) -> bool:
        """After `load` overflowed, avoid FP16 until a restart. False if nothing wider can run."""
        if load.plan.arithmetic != "fp16":
            return False
        hardware, overflowed = self.hardware(), {load.plan.build_key: OVERFLOWED}
        try:
            plan = self.pick(
                model, hardware, {**self.builds(model, load.folder, hardware), **overflowed}
            )
        except UserError:
            return False
        self.avoided.setdefault(model.key, {}).update(overflowed)
        run.note(
            f"{model.name} overflowed in FP16, so it computes in {plan.arithmetic.upper()} until "
            "the app restarts, which is slower."
        )
        return True

    def _all_but_pytorch(self, model: Model) -> dict[str, BuildStatus]:
        return {
            plan.build_key: BuildStatus("failed", "The request is beyond its limits.")
            for plan in plans_for(model, self.hardware())
            if not backend_named(plan.backend).traits.takes_any_job
        }

    def _unload_all(self) -> None:
        self.pool.unload(*self.pool.loaded())

    def _make_room(self, wanted: int) -> int:
        def measure_free() -> int:
            found = self.detect()
            return (
                found.memory.total - self.pool.held_bytes() if found.zerogpu else found.memory.free
            )

        return self.pool.make_room(wanted, measure_free)
