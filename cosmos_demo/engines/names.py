"""From a name to a model, and from no name to this machine's default."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from cosmos_demo.backends.server.servers import NO_SERVERS, Servers
from cosmos_demo.catalog import named, with_hub_id
from cosmos_demo.catalog.generators import ALL_GENERATORS, Generator
from cosmos_demo.catalog.reasoners import REASON2_2B, REASONERS, STAND_IN, Reasoner
from cosmos_demo.engines import defaults
from cosmos_demo.engines.defaults import Default
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.generators import checkpoint as generator_checkpoint
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners import sources as reasoner_sources
from cosmos_demo.models.reasoners.describe import describe as describe_reasoner

_SECONDS_TO_ASK = 2.5


class Names:
    """A default is settled once. A stand-in for lack of memory is not: memory may come free."""

    def __init__(
        self,
        hardware: Callable[[], Hardware],
        plan: Callable[[Reasoner], Plan],
        servers: Servers = NO_SERVERS,
    ) -> None:
        self._plan = plan
        self._fixed = False
        # Why a default model cannot be downloaded, or "" if it can. Each is asked once.
        self._obstacles: dict[str, str] = {}
        self._servers = servers
        self._hardware = hardware
        self._describe_reasoner = cache(describe_reasoner)
        self._describe_generator = cache(
            lambda name: generator_checkpoint.describe(with_hub_id(name, ALL_GENERATORS.values()))
        )
        self._reasoner: Default[Reasoner] | None = None
        self._generator: Default[Generator] | None = None

    def default_reasoner(self) -> Default[Reasoner]:
        if self._servers.reasoner:
            model = self._servers.reasoner.model(None)
            return Default(model, f"It runs on {model.server}.")
        if self._reasoner is None or (self._reasoner.model.family.stand_in and not self._fixed):
            self._reasoner = self._choose_reasoner(self._hardware())
        return self._reasoner

    def keep_default(self) -> None:
        """For work whose results must all come from one model."""
        self._fixed = True

    def give_up_on(self, model: Reasoner) -> None:
        """The default's download failed, so the next best takes its place until a restart."""
        self._obstacles[model.id] = "its download failed"
        self._reasoner = None

    def _choose_reasoner(self, hardware: Hardware) -> Default[Reasoner]:
        if hardware.gpu is None:
            return defaults.default_on_a_cpu(hardware, self._plan, self._obstacle)
        best = defaults.default_reasoner(hardware, reason2_opens=not self._obstacle(REASON2_2B))
        if hardware.apple and best.model != STAND_IN and (problem := self._obstacle(best.model)):
            reason = f"{best.model.name} cannot be downloaded: {problem}. So a stand-in answers."
            return Default(STAND_IN, reason, best.model)
        return best

    def default_generator(self) -> Default[Generator]:
        if self._servers.generator:
            model = self._servers.generator.model(None)
            return Default(model, f"It runs on {model.server}.")
        if self._generator is None or self._generator.model.miniature:
            beside = None if self._servers.reasoner else self.reasoner(None)
            self._generator = defaults.default_generator(self._hardware(), beside)
        return self._generator

    def reasoner(self, name: str | None) -> Reasoner:
        if self._servers.reasoner:
            return self._servers.reasoner.model(name)
        return self.default_reasoner().model if name is None else self._describe_reasoner(name)

    def generator(self, name: str | None) -> Generator:
        if self._servers.generator:
            return self._servers.generator.model(name)
        return self.default_generator().model if name is None else self._describe_generator(name)

    def to_build(self, name: str | None) -> Reasoner | Generator:
        """A checkpoint can be both. As a generator it has an engine only in NVFP4."""
        generator = None
        if name is not None and not named(name, REASONERS.values()):
            with suppress(UserError):
                generator = self.generator(name)
        if generator and generator.packing == "nvfp4":
            return generator
        try:
            return self.reasoner(name)
        except UserError:
            if generator is None:
                raise
            return generator

    def _obstacle(self, model: Reasoner) -> str:
        if model.id not in self._obstacles:
            # On an NVIDIA GPU this decides between two Cosmos models, and is worth a wait.
            seconds = _SECONDS_TO_ASK * (5 if self._hardware().nvidia else 1)
            self._obstacles[model.id] = reasoner_sources.obstacle(model, seconds)
        return self._obstacles[model.id]
