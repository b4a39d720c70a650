"""What every kind of dataset is read into."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosmos_demo.datasets.stored_frames import StoredFrames
from cosmos_demo.errors import UserError
from cosmos_demo.media.excerpt import Excerpt

View = Path | Excerpt | StoredFrames

_PROBLEMS_TO_NAME = 5


@dataclass(frozen=True, slots=True)
class Item:
    """A file of a folder, a row of a manifest, or an episode."""

    # As the dataset names it. For an episode that no manifest lists, its first camera's.
    file: str
    views: tuple[View, ...]
    # As a spreadsheet numbers it, so the first under the header is 2. In JSON Lines, the line.
    row: int | None = None
    episode: int | None = None
    question: str = ""
    start: float | None = None
    end: float | None = None
    # The right answer, where the dataset has one.
    expected: Any = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    # The rate of an episode's frames that are stored as pictures.
    source_fps: float | None = None

    @property
    def title(self) -> str:
        if self.row is not None:
            return f"row {self.row}"
        return self.file if self.episode is None else f"episode {self.episode}"

    @property
    def description(self) -> dict[str, Any]:
        """What its row of results says about it."""
        about: dict[str, Any] = {"file": self.file}
        if self.row is not None:
            about |= {"row": self.row, "start": self.start, "end": self.end}
            about["expected"] = self.expected
        if self.episode is not None:
            about |= {"episode": self.episode, "cameras": [view.name for view in self.views]}
        return about | {"columns": dict(self.columns)}


@dataclass(frozen=True)
class Dataset:
    path: Path
    items: list[Item]
    # What an item is called: a clip, a row or an episode.
    unit: str
    # What tells this dataset from another, for the record of a batch's job.
    settings: dict[str, Any]
    notes: tuple[str, ...] = ()
    skipped: int = 0

    @property
    def is_folder(self) -> bool:
        """Then a file's name is all that there is to say about it."""
        return self.unit == "clip"

    def check_files(self) -> None:
        missing = (
            (item.title, f"{file} does not exist.")
            for item in self.items
            for view in item.views
            # Unlike Path.exists, this never raises for a name that no file could have.
            if not os.path.exists(file := view if isinstance(view, Path) else view.path)  # noqa: PTH110
        )
        refuse(self.path, missing, "Mend that, or add --allow-missing to give these error rows.")


def refuse(dataset: Path, problems: Iterable[tuple[str, str]], remedy: str = "") -> None:
    """Raise if there are any. Each is a place and a sentence, and several are named at once."""
    lines = [f"{place[0].upper()}{place[1:]}: {problem}" for place, problem in problems]
    if more := lines[_PROBLEMS_TO_NAME:]:
        lines[_PROBLEMS_TO_NAME:] = [f"There are {len(more):,} more."]
    if lines:
        raise UserError("\n  ".join([f"{dataset} cannot be used as it is.", *lines]), remedy)
