"""Results that were made together: the takes of one prompt, or two generators compared."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, with_config

from cosmos_demo.storage import parse_json

FORMAT = 1


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class Membership:
    """Stored in each result's own folder, so that deleting a result takes its scores too."""

    kind: Literal["takes", "comparison"]
    # The gallery's ids, this result's among them, in the order in which they are shown.
    members: tuple[str, ...]
    judge: str = ""
    physics: float | None = None
    following: float | None = None
    critique: str = ""

    def as_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @staticmethod
    def parse(text: str | bytes) -> "Membership":
        """Raises `ValueError` for anything but a whole one."""
        return _MEMBERSHIP.validate_python(parse_json(text, FORMAT))


_MEMBERSHIP = TypeAdapter(Membership)
