"""Read a checkpoint with transformers or diffusers, and refuse one that is not whole."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cosmos_demo.errors import Stopped, UserError, is_out_of_memory
from cosmos_demo.models.quiet import quiet_libraries


def incomplete(label: str, cause: str) -> UserError:
    return UserError(
        f"{label} is not a whole checkpoint: {cause}.",
        "Save or copy it again; for a model from the Hub, run `hf cache rm model/ID` and it is "
        "downloaded afresh.",
    )


@contextmanager
def reading(label: str, part: str) -> Iterator[None]:
    """The libraries report a bad file with almost any type of exception."""
    try:
        with quiet_libraries():
            yield
    except (Stopped, UserError, ImportError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:200]
        raise incomplete(label, f"{part} cannot be read ({cause})") from error


def check_loaded(label: str, report: Mapping[str, Any]) -> None:
    """The libraries fill absent tensors with random numbers, and only log it."""
    if missing := sorted(report["missing_keys"]):
        raise incomplete(label, f"it lacks {missing[0]} ({len(missing)} missing in all)")
    if misshapen := sorted(report["mismatched_keys"]):
        raise incomplete(label, f"{misshapen[0][0]} does not have the shape that its config gives")
