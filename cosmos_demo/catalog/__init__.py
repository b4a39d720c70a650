"""What is known about each model, as data. The rest of the code never tests a model's name."""

from collections.abc import Iterable
from typing import TypeVar

from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.guards import Guard
from cosmos_demo.catalog.reasoners import Reasoner

Model = Reasoner | Generator | Guard
Row = TypeVar("Row", Reasoner, Generator)


def named(name: str, rows: Iterable[Row]) -> Row | None:
    """The row for a Hub id or a short name, in any case."""
    wanted = name.casefold()
    return next((row for row in rows if wanted in (row.id.casefold(), row.name.casefold())), None)


def with_hub_id(name: str, rows: Iterable[Row]) -> str:
    """`Cosmos3-Edge@v1` as `nvidia/Cosmos3-Edge@v1`. Any other name stays as it is."""
    short, _, revision = name.partition("@")
    row = named(short, rows) if revision and not named(name, rows) else None
    return f"{row.id}@{revision}" if row else name


def is_served(model: Model) -> bool:
    return not isinstance(model, Guard) and bool(model.server)
