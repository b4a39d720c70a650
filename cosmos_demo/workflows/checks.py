"""Checks on what a user typed, shared by the workflows."""

import os
import reprlib

from cosmos_demo.errors import UserError

MOST_CHARACTERS = 20_000


def check_range(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    """None passes: it leaves the setting to the model."""
    if value is None:
        return
    if isinstance(value, int | float) and low <= value <= high and not (whole and value % 1):
        return
    kind = "a whole number" if whole else "a number"
    raise UserError(
        f"{name} cannot be {reprlib.repr(value)}.", f"Give {kind} from {low:g} to {high:,}."
    )


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """None passes."""
    if value is not None and not (isinstance(value, str | int | float) and value in choices):
        remedy = f"Choose from {', '.join(map(str, choices))}."
        raise UserError(f"{name} cannot be {reprlib.repr(value)}.", remedy)


def check_length(name: str, text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise UserError(
            f"{name} has {len(text):,} characters.", f"Shorten it to {MOST_CHARACTERS:,}."
        )


def check_not_a_file(name: str, text: str, remedy: str) -> None:
    """Only for the command line and Python: a visitor must not learn which files exist."""
    if os.path.isfile(os.path.expanduser(text)):  # noqa: PTH111, PTH113 (these never raise)
        raise UserError(f"{name} “{text}” is the path of a file.", remedy)


def well_formed(text: str) -> str:
    """A terminal in another encoding gives lone surrogates, which a tokenizer refuses."""
    return text.encode("utf-8", "replace").decode()
