"""What loading a model takes, and what the manager expects of a loaded one."""

import gc
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import Plan
from cosmos_demo.run import RunContext


class NotFinite(UserError):
    """A model computed infinities or NaN, which its caches may still hold."""

    def __init__(
        self,
        problem: str = "The model computed values that are not numbers.",
        remedy: str = "Its weights may be damaged, or overflow in FP16. "
        "Try another model or a newer GPU.",
    ) -> None:
        super().__init__(problem, remedy)


class Job(Protocol):
    @property
    def subject(self) -> tuple[str, ...]:
        """What the job is about. Background work on the same thing is left to finish."""


class LoadedModel(Protocol):
    def run(self, job: Any, run: RunContext) -> None: ...

    def held_bytes(self) -> int:
        """The memory that unloading it would give back."""

    def drop_caches(self) -> None:
        """Forget whatever can be computed again."""


@runtime_checkable
class InOwnProcess(Protocol):
    """A model in another process, which has to be ended and can die."""

    def is_running(self) -> bool: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class LoadRequest:
    """Where a model's files are, and how to load them. `run` is for the loading alone."""

    folder: Path
    plan: Plan
    hardware: Hardware
    # Evicts idle models if that frees this many bytes, and gives the bytes that are free.
    make_room: Callable[[int], int] = lambda wanted: wanted
    run: RunContext = field(default_factory=RunContext)
    # For a step that needs the whole device, such as a check.
    unload_all: Callable[[], None] = lambda: None


def release_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()
