"""The loaded models: leased while they work, evicted least recently used first."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cosmos_demo.errors import UserError
from cosmos_demo.models.loaded import InOwnProcess, Job, LoadedModel, release_memory
from cosmos_demo.models.plan import Footprint, Plan, fit_together
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_bytes


@dataclass
class _Entry:
    model: LoadedModel
    plan: Plan
    leases: int = 0


class Pool:
    """Safe to read from any thread. Loads and leases come from one thread at a time."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self.evicts = True

    def loaded(self) -> dict[str, Plan]:
        return {key: entry.plan for key, entry in self._entries.copy().items()}

    def held_bytes(self) -> int:
        return sum(entry.model.held_bytes() for entry in self._entries.copy().values())

    def load(self, key: str, plan: Plan, budget: int, build: Callable[[], LoadedModel]) -> None:
        """Make room within `budget`, then build. Nothing is evicted for a load that cannot fit."""
        idle = self._idle()
        least = self._needed_with(plan.footprint, besides=idle)
        if least > budget:
            raise UserError(
                f"{key} and the models in use need {format_bytes(least)} together, and there is "
                f"only {format_bytes(budget)}.",
                "Try again when they have finished.",
            )
        while self._needed_with(plan.footprint, besides=[]) > budget:
            self.unload(idle.pop(0))
        self._entries[key] = _Entry(build(), plan)

    def make_room(self, wanted: int, measure_free: Callable[[], int]) -> int:
        """Evict idle models until `wanted` bytes are free, unless all of them would not do."""
        idle, free = self._idle(), measure_free()
        if free + sum(self._entries[key].model.held_bytes() for key in idle) >= wanted:
            while idle and free < wanted:
                self.unload(idle.pop(0))
                free = measure_free()
        return free

    @contextmanager
    def lease(self, key: str) -> Iterator[LoadedModel]:
        entry = self._entries[key]
        self._entries.move_to_end(key)
        entry.leases += 1
        try:
            yield entry.model
        finally:
            entry.leases -= 1

    def run(self, key: str, job: Job, run: RunContext) -> None:
        with self.lease(key) as model:
            model.run(job, run)

    def unload(self, *keys: str) -> None:
        for key in keys:
            entry = self._entries.pop(key, None)
            if entry and isinstance(entry.model, InOwnProcess):
                entry.model.close()
            del entry
        release_memory()

    def has_died(self, key: str) -> bool:
        entry = self._entries.get(key)
        return bool(
            entry and isinstance(entry.model, InOwnProcess) and not entry.model.is_running()
        )

    def drop_caches(self) -> None:
        for entry in self._entries.values():
            entry.model.drop_caches()
        release_memory()

    def _idle(self) -> list[str]:
        return [key for key, entry in self._entries.items() if self.evicts and not entry.leases]

    def _needed_with(self, new: Footprint, besides: list[str]) -> int:
        entries = self._entries.items()
        kept = [new, *(entry.plan.footprint for key, entry in entries if key not in besides)]
        return fit_together(kept)
