"""The kinds of model: reasoners, generators and guards. Importing this needs no torch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from cosmos_demo.catalog import Model
from cosmos_demo.catalog.generators import ALL_GENERATORS, Generator
from cosmos_demo.catalog.guards import Guard
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.hub import Files
from cosmos_demo.models.generators import checkpoint as generator_checkpoint
from cosmos_demo.models.guard import checkpoint as guard_checkpoint
from cosmos_demo.models.reasoners import sources as reasoner_sources


@dataclass(frozen=True)
class Kind:
    listed: Iterable[Model]
    files: Callable[[Any], Files]
    # What a user can lower after it has run out of memory.
    memory_setting: str


_KINDS = {
    Reasoner: Kind(REASONERS.values(), reasoner_sources.files, "the number of frames"),
    Generator: Kind(ALL_GENERATORS.values(), generator_checkpoint.files, "the size or the length"),
    Guard: Kind((), guard_checkpoint.files, "the prompt's length"),
}


def kind_of(model: Model) -> Kind:
    return _KINDS[type(model)]
