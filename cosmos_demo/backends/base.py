"""What a backend is. A backend's own file must import quickly, so it loads torch lazily."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from cosmos_demo.catalog import Model, is_served
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadedModel, LoadRequest
from cosmos_demo.models.plan import NO_BUILDS, Builds, Plan


class Unusable(Exception):
    """A plan failed as it was prepared or loaded, so the next one is tried.

    A `temporary` cause, such as a driver's, is not stored. The app then avoids the plan until it
    restarts.
    """

    def __init__(self, reason: str, *, temporary: bool = False) -> None:
        super().__init__(reason)
        self.temporary = temporary


class BeyondLimits(Exception):
    """The job is too large for what the backend built, so PyTorch takes it."""


@dataclass(frozen=True)
class Traits:
    """What the rest of the app may know about a backend."""

    # Its models use this machine's disk and memory, and compute one request at a time.
    local: bool = True
    # It can go on with a reply that was stopped or cut off.
    continues_replies: bool = True
    # It can skip denoising steps, for `--approximate`.
    skips_steps: bool = True
    # It has a guardrail of its own, so the app does not load one.
    screens_prompts: bool = False
    # It runs whatever a model's own library can, so it takes jobs that are beyond the others.
    takes_any_job: bool = False


@dataclass(frozen=True)
class BuildRequest:
    """What `cosmos-demo build` is asked for."""

    model: Reasoner | Generator
    precision: str | None = None
    # Another machine to build for. Its engine is checked there, at first use.
    assumed: Hardware | None = None
    # A folder for the engine and its ONNX graphs, in place of the app's own.
    out: Path | None = None


class Backend(ABC):
    """One way to run models. Only `plans` and `load` have to be written."""

    name: ClassVar[str]
    # What the page calls it, if that is not its name.
    title: ClassVar[str] = ""
    kinds: ClassVar[tuple[type, ...]]
    # The values of `--precision` that it knows.
    precisions: ClassVar[tuple[str, ...]] = ()
    traits: ClassVar[Traits] = Traits()

    def takes(self, model: Model) -> bool:
        """Whether it has anything to say about `model`."""
        return isinstance(model, self.kinds) and is_served(model) != self.traits.local

    def is_last_resort(self, hardware: Hardware) -> bool:
        """True moves it from its place in the list to the end, on this machine."""
        return False

    @abstractmethod
    def plans(self, model: Any, hardware: Hardware, builds: Builds) -> list[Plan]:
        """Each way in which it could run `model`, best first. A pure function."""

    def builds(self, model: Any, source: Path, hardware: Hardware) -> Builds:
        """The state of what it has stored for the checkpoint in `source`. It must be quick."""
        return NO_BUILDS

    def builds_at_load(self, plan: Plan, builds: Builds) -> bool:
        """True if this load will take minutes, so that other requests should not interrupt it."""
        return False

    def prepare(self, model: Any, load: LoadRequest) -> None:
        """Convert or check what `load` needs, before memory is reserved. May raise `Unusable`."""
        return

    @abstractmethod
    def load(self, model: Any, load: LoadRequest) -> LoadedModel:
        """May raise `Unusable`."""

    def check_job(self, model: Any, job: object) -> None:
        """May raise `BeyondLimits`, before the model is loaded for nothing."""
        return

    def record_failure(self, model: Any, load: LoadRequest, error: Exception) -> Exception | None:
        """If a job's `error` is the fault of what it built, store that, and say what to show."""
        return None


class BuildingBackend(Backend):
    """A backend whose engines are built ahead of time, by `cosmos-demo build`."""

    @abstractmethod
    def assumed_builds(self, model: Reasoner | Generator, hardware: Hardware) -> Builds:
        """The builds of a machine on which the default engines have been built."""

    @abstractmethod
    def check_build(self, request: BuildRequest, here: Hardware, builds: Builds) -> Plan:
        """The first plan to build, or a `UserError`. It needs none of the model's weights."""

    @abstractmethod
    def build(self, request: BuildRequest, load: LoadRequest) -> None:
        """`load` describes this machine, with no model loaded."""
