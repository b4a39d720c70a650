"""What `prepare` measured and recorded for the kiosk."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from cosmos_demo.errors import UserError
from cosmos_demo.results.gallery import Gallery
from cosmos_demo.storage import NewerFormat, parse_json, write_json

FORMAT = 1
# "About a minute".
LONGEST_WAIT_SECONDS = 75


@dataclass(frozen=True)
class RecordedAnswer:
    example: str
    question: str
    answer: str
    line: str


@dataclass(frozen=True)
class Prepared:
    created: str = ""
    # The model and the backend that the times are true of.
    generator: str = ""
    # By "image draft" and the like. One that was given up on is absent.
    seconds: dict[str, float] = field(default_factory=dict)
    answers: tuple[RecordedAnswer, ...] = ()
    # Each example prompt's result in the gallery, by its title.
    results: dict[str, str] = field(default_factory=dict)

    def quick_preset(self, *, video: bool) -> str | None:
        """The best one that a visitor will wait for."""
        kind = "video" if video else "image"
        for preset in ("quality", "draft"):
            if self.seconds.get(f"{kind} {preset}", math.inf) <= LONGEST_WAIT_SECONDS:
                return preset
        return None


@dataclass(frozen=True)
class KioskStore:
    folder: Path

    @property
    def gallery(self) -> Gallery:
        return Gallery(self.folder / "gallery")

    def read(self) -> Prepared:
        remedy = "Run `cosmos-demo prepare`."
        try:
            stored = parse_json((self.folder / "prepared.json").read_bytes(), FORMAT)
            return TypeAdapter(Prepared).validate_python(stored)
        except NewerFormat:
            raise UserError(
                "The kiosk was prepared by a newer version of the app.", remedy
            ) from None
        except FileNotFoundError:
            raise UserError(
                "The kiosk has not been prepared, so it has no replays.", remedy
            ) from None
        except (OSError, ValueError):
            raise UserError("What was prepared for the kiosk is damaged.", remedy) from None

    def write(self, prepared: Prepared) -> None:
        """The one from before stands until this is whole. Then its results are deleted."""
        write_json(self.folder / "prepared.json", {"format": FORMAT, **asdict(prepared)})
        for old in set(self.gallery.ids()) - set(prepared.results.values()):
            self.gallery.delete(old)
