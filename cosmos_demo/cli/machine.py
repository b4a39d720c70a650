"""What a command says about the machine before it starts."""

from typing import Any

from cosmos_demo.catalog import Reasoner
from cosmos_demo.engines.defaults import Default
from cosmos_demo.engines.manager import Manager


def machine_notes(manager: Manager, default: Default[Any] | None, *, hosted: bool) -> list[str]:
    """`default` is None where the user named a model."""
    notes = []
    if hosted and (trouble := manager.hardware().trouble):
        notes.append(str(trouble))
    if default:
        notes.append(f"Using {default.model.name}. {default.reason}")
    return notes


def reasoner_notes(manager: Manager, name: str | None) -> list[str]:
    default = None if name else manager.names.default_reasoner()
    return machine_notes(manager, default, hosted=manager.hosts(Reasoner))
