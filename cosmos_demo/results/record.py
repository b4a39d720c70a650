"""How a result was made, and the stored form of that."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.media import Sound
from cosmos_demo.recipe import Recipe
from cosmos_demo.storage import parse_json

FORMAT = 1


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class Record:
    recipe: Recipe
    model: str
    model_name: str
    miniature: bool
    backend: str
    precision: str
    arithmetic: str
    device: str
    seconds: float
    tiled: bool
    # What the guardrail did, or why none ran.
    guardrail: str
    guardrail_ran: bool
    # UTC, in ISO 8601.
    created: str
    warnings: tuple[str, ...] = ()
    # The model's weights and caches. None from a server, and in older records.
    held_bytes: int | None = None
    # Those and the most that it used beside them. Only a CUDA GPU counts that.
    peak_bytes: int | None = None

    def as_dict(self) -> dict[str, Any]:
        """Flat, and the same in the gallery, in files, from `--json` and from `/generate`."""
        own: dict[str, Any] = asdict(self) | {"warnings": list(self.warnings)}
        recipe = own.pop("recipe") | {"controls": list(self.recipe.controls)}
        return {"format": FORMAT, **recipe, **own}

    @staticmethod
    def parse(text: str | bytes) -> "Record":
        """Raises `ValueError` for anything but a whole record."""
        stored = parse_json(text, FORMAT)
        record = _RECORD.validate_python(stored | {"recipe": stored})
        # pydantic would read "4" as 4.
        read = record.as_dict() | {"format": stored["format"]}
        converted = any(stored.get(key, value) != value for key, value in read.items())
        if converted or not _is_possible(record.recipe):
            raise ValueError("not a record")
        return record


@dataclass(frozen=True)
class Result:
    record: Record
    frames: np.ndarray
    sound: Sound | None
    start: tuple[np.ndarray, ...]
    # Given or predicted: float32, with a row for each frame after the first.
    actions: np.ndarray | None = None
    controls: Mapping[str, tuple[np.ndarray, ...]] = field(default_factory=dict)


def _is_possible(recipe: Recipe) -> bool:
    mode = MODES.get(recipe.mode)
    return (
        mode is not None
        and recipe.fps > 0
        and (recipe.domain in DOMAINS) == bool(mode.action)
        and CONTROLS.keys() >= set(recipe.controls)
    )


_RECORD = TypeAdapter(Record)
