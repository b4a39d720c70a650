"""Read and check the actions that a video is to follow. Nothing is padded or cut."""

import json
import reprlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cosmos_demo.actions import first_without_a_rotation
from cosmos_demo.catalog.actions import Domain
from cosmos_demo.errors import UserError
from cosmos_demo.units import count_of

Rows = Path | Sequence[Sequence[float]] | np.ndarray
_MOST_BYTES = 20_000_000
# Far beyond any real action, and still a number in FP16.
_LARGEST = 10_000


def read_rows(given: Rows, domain: Domain) -> np.ndarray:
    """As float32, with a row for each frame after the first."""
    rows = _json_in(given) if isinstance(given, Path) else given
    rows = rows.tolist() if hasattr(rows, "tolist") else rows
    remedy = f"Give a list of rows, one for each frame, with {domain.width} numbers in each."
    if not isinstance(rows, list | tuple) or not rows:
        raise UserError(f"The actions cannot be {reprlib.repr(rows)}.", remedy)
    for number, row in enumerate(rows, start=1):
        if not (isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)):
            raise UserError(f"Action {number} is {reprlib.repr(row)}, and not a row.", remedy)
        if len(row) != domain.width:
            problem = f"Action {number} has {count_of(len(row), 'number')}"
            raise UserError(
                f"{problem}, and {domain.name} takes {domain.width}.",
                "Check the rows, and the domain.",
            )
        for value in row:
            real = isinstance(value, int | float | np.integer | np.floating)
            if isinstance(value, bool) or not (real and abs(value) <= _LARGEST):
                problem = f"Action {number} holds {reprlib.repr(value)}."
                raise UserError(problem, f"Give numbers from -{_LARGEST:,} to {_LARGEST:,}.")
    return np.array(rows, np.float32)


def row_warnings(rows: np.ndarray, domain: Domain) -> list[str]:
    """A robot's rotations are scaled by its dataset's statistics, so they cannot be checked."""
    if not domain.units_a_metre or (number := first_without_a_rotation(rows)) is None:
        return []
    return [
        f"The last six numbers of action {number + 1} are not a rotation. "
        "Standing still is [0, 0, 0, 1, 0, 0, 0, 1, 0]."
    ]


def _json_in(file: Path) -> object:
    name = f"“{file.name}”"
    try:
        with file.open("rb") as opened:
            content = opened.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{name} cannot be read: {error.strerror}.", "Check its path.") from error
    remedy = "Give a JSON list of rows, as in [[0, 0, 1, 1, 0, 0, 0, 1, 0], …]."
    if len(content) > _MOST_BYTES:
        raise UserError(f"{name} is too large to be a list of actions.", remedy)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UserError(f"{name} is not JSON at {place}: {error.msg}.", remedy) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not JSON text.", remedy) from error
