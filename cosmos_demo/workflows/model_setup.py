"""Which reasoner answers a dataset, and where and how it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from cosmos_demo.backends.server.address import address_of
from cosmos_demo.backends.server.servers import Servers, servers_at
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.manager import Manager


@dataclass(frozen=True)
class ModelSetup:
    """By the names of the command's flags."""

    model: str | None = None
    backend: str | None = None
    precision: str | None = None
    edge_llm: str | None = None
    server: str | None = None
    server_dialect: str | None = None
    # In place of `server`. It has a key of its own, so that it is never sent the other's.
    second_server: str | None = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "ModelSetup":
        return cls(**{each.name: settings.get(each.name) for each in fields(cls)})

    def compared(
        self, model: str | None, precision: str | None, server: str | None
    ) -> "ModelSetup | None":
        """The second setup of a comparison, if anything differs. The rest is as in this one."""
        if server:
            return ModelSetup(model or None, precision=precision, second_server=server)
        if model or precision:
            return replace(self, model=model or self.model, precision=precision or self.precision)
        return None

    def manager(self) -> Manager:
        servers = servers_at(self.server, None, self.server_dialect)
        if self.second_server:
            from cosmos_demo.backends.server.reasoner import ReasonerServer

            servers = Servers(ReasonerServer(address_of(self.second_server, "compare_server")))
        detect = partial(detect_hardware, self.edge_llm)
        return Manager(self.backend, detect, self.precision, servers)
