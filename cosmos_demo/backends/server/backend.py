"""The `server` backend. A served model always runs, and takes no memory or disk here."""

from typing import NoReturn

from cosmos_demo.backends.base import Backend, Traits
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Builds, Footprint, Plan


class ServerBackend(Backend):
    name = "server"
    kinds = (Reasoner, Generator)
    traits = Traits(local=False, continues_replies=False, skips_steps=False, screens_prompts=True)

    def plans(self, model: Reasoner | Generator, hardware: Hardware, builds: Builds) -> list[Plan]:
        return [plan_for(model)]

    def load(self, model: Reasoner | Generator, load: LoadRequest) -> NoReturn:
        raise TypeError("A served model is never loaded: its jobs go to `Servers.run`.")


def plan_for(model: Reasoner | Generator) -> Plan:
    reason = f"It runs on {model.server}, so no weights are loaded here."
    return Plan(ServerBackend.name, "", True, reason, Footprint(0, 0, 0))
