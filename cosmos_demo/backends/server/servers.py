"""The servers that the user named. The `openai` package is imported only if there is one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cosmos_demo.backends.server.address import address_of
from cosmos_demo.backends.server.dialects import BY_NAME
from cosmos_demo.catalog import Model
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.run import RunContext

if TYPE_CHECKING:
    from cosmos_demo.backends.server.omni import OmniServer
    from cosmos_demo.backends.server.reasoner import ReasonerServer


@dataclass(frozen=True)
class Servers:
    reasoner: "ReasonerServer | None" = None
    generator: "OmniServer | None" = None

    def __bool__(self) -> bool:
        return bool(self.reasoner or self.generator)

    def serves(self, kind: type) -> bool:
        return bool({Reasoner: self.reasoner, Generator: self.generator}.get(kind))

    def run(self, model: Model, job: Any, run: RunContext) -> None:
        if job is None:
            return  # There is nothing to load.
        if isinstance(model, Reasoner) and self.reasoner:
            self.reasoner.run(model, job, run)
        elif isinstance(model, Generator) and self.generator:
            self.generator.run(model, job, run)


NO_SERVERS = Servers()


def servers_at(
    reasoner: str | None = None, generator: str | None = None, dialect: str | None = None
) -> Servers:
    """Nothing is contacted yet."""
    if dialect and dialect not in BY_NAME:
        raise UserError(f"There is no dialect called {dialect!r}.", f"Use {', '.join(BY_NAME)}.")
    if not (reasoner or generator):
        return NO_SERVERS
    from cosmos_demo.backends.server.omni import OmniServer
    from cosmos_demo.backends.server.reasoner import ReasonerServer

    spoken = BY_NAME.get(dialect or "")
    return Servers(
        ReasonerServer(address_of(reasoner, "server"), spoken) if reasoner else None,
        OmniServer(address_of(generator, "generator_server")) if generator else None,
    )
