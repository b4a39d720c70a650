"""Drives kept on disk. Each is a picture and a tree of moves, in one folder of a gallery."""

import re
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from cosmos_demo.errors import UserError
from cosmos_demo.media import write_png
from cosmos_demo.results.gallery import Entry, Gallery
from cosmos_demo.results.record import Result
from cosmos_demo.storage import UNFINISHED, NewerFormat, atomically, parse_json, write_json

FORMAT = 1
_ID = re.compile(r"drive-\d{8}-\d{6}-\d{6}-[0-9a-f]{6}")
_DRIVE, _START, _STEP = "drive.json", "start.png", "step.json"
_SECONDS_KEPT_UNUSED = 24 * 3600

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Scene:
    """The picture that a drive starts from."""

    title: str
    # Whether it is of the driving miniature's world.
    miniature_knows: bool


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class Step:
    """One move. It is stored in its result's folder, so two pages never write the same file."""

    # The step that it goes on from, or "" for the drive's picture.
    parent: str
    move: str
    model: str
    preset: str
    # What was asked for, from above: metres to the right of and ahead of where it began.
    track: tuple[tuple[float, float], ...]
    # In radians to the right.
    turned: float
    is_widened: bool = False


@dataclass(frozen=True)
class Opinion:
    """What a reasoner made of two futures. A is the older one."""

    judge: str
    stand_in: bool
    # "undecided" if it named neither, and "inconsistent" if its answers contradicted each other.
    safer: Literal["A", "B", "undecided", "inconsistent"]
    reason: str = ""


@dataclass(frozen=True)
class Drive:
    folder: Path
    scene: Scene

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def start(self) -> Path:
        return self.folder / _START

    @property
    def gallery(self) -> Gallery:
        return Gallery(self.folder)

    def steps(self) -> dict[str, Step]:
        """Oldest first. One that cannot be read is left out, with all that follow from it."""
        steps: dict[str, Step] = {}
        for name in reversed(self.gallery.ids()):
            with suppress(OSError, ValueError):
                step = _read(Step, self.folder / name / _STEP)
                if not step.parent or step.parent in steps:
                    steps[name] = step
        return steps

    def route(self, name: str) -> list[str]:
        """The steps from the picture to `name`."""
        steps, route = self.steps(), list[str]()
        if name and name not in steps:
            raise UserError("That move is not in this drive any more.", "Reload the page.")
        while name:
            route.insert(0, name)
            name = steps[name].parent
        return route

    def picture_at(self, name: str) -> Path:
        """Where a step ended, or for "", where the drive began."""
        last_frame = name and self.gallery.get(name).last_frame
        return last_frame or self.start

    def add(self, result: Result, step: Step) -> Entry:
        if not self.start.exists():
            raise UserError("This drive was deleted during the move.", "Start another.")
        entry = self.gallery.add(result)
        _write(entry.folder / _STEP, step)
        return entry

    def opinion(self, first: str, second: str) -> Opinion | None:
        with suppress(OSError, ValueError):
            return _read(Opinion, self._opinion_file(first, second))
        return None

    def keep_opinion(self, first: str, second: str, opinion: Opinion) -> None:
        if self.start.exists():
            _write(self._opinion_file(first, second), opinion)

    def _opinion_file(self, first: str, second: str) -> Path:
        return self.folder / first / f"against-{second}.json"


@dataclass(frozen=True)
class Drives:
    """They share a gallery's folder, and so belong to its visitor and expire as its results do."""

    folder: Path

    def begin(self, picture: np.ndarray, title: str, *, miniature_knows: bool) -> Drive:
        self._clear_unused()
        name = f"drive-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}"
        scene = Scene(title, miniature_knows)
        with atomically(self.folder / name) as draft:
            write_png(draft / _START, picture)
            _write(draft / _DRIVE, scene)
        return Drive(self.folder / name, scene)

    def ids(self) -> list[str]:
        """Newest first."""
        names = (path.name for path in self.folder.glob("drive-*"))
        return sorted(filter(_ID.fullmatch, names), reverse=True)

    def get(self, name: object) -> Drive:
        folder = self._folder_of(name)
        try:
            return Drive(folder, _read(Scene, folder / _DRIVE))
        except NewerFormat as error:
            problem = "That drive was saved by a newer version of the app."
            raise UserError(problem, "Update the app to open it.") from error
        except (OSError, ValueError) as error:
            raise UserError("That drive is damaged.", "Pick a picture to start another.") from error

    def delete(self, name: object) -> None:
        folder = self._folder_of(name)
        try:
            shutil.rmtree(folder.rename(self.folder / f"{UNFINISHED}{folder.name}"))
        except OSError as error:
            problem = f"The drive could not be deleted: {error.strerror}."
            raise UserError(problem, "Check the gallery folder's permissions.") from error

    def _folder_of(self, name: object) -> Path:
        if not (_ID.fullmatch(str(name)) and (self.folder / str(name)).is_dir()):
            raise UserError("That drive is not here any more.", "Pick a picture to start another.")
        return self.folder / str(name)

    def _clear_unused(self) -> None:
        """Pictures that were picked and never driven. A recent one may be open in another page."""
        for name in self.ids():
            with suppress(OSError, UserError):
                drive = self.get(name)
                is_old = time.time() - drive.folder.stat().st_mtime > _SECONDS_KEPT_UNUSED
                if is_old and not drive.gallery.ids():
                    self.delete(name)


_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(kind) for kind in (Scene, Step, Opinion)
}


def _read(kind: type[Stored], file: Path) -> Stored:
    stored: Stored = _ADAPTERS[kind].validate_python(parse_json(file.read_bytes(), FORMAT))
    return stored


def _write(file: Path, content: Scene | Step | Opinion) -> None:
    write_json(file, {"format": FORMAT, **asdict(content)})
