"""Results kept on disk, one folder each. A folder appears whole or not at all."""

import json
import re
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.media import read_clip, thumbnail_jpeg, write_png
from cosmos_demo.media.lossless import read_frames, write_lossless
from cosmos_demo.results.group import Membership
from cosmos_demo.results.record import Record, Result
from cosmos_demo.results.writing import SideFiles, check_destination, write_result, write_video
from cosmos_demo.storage import UNFINISHED, NewerFormat, atomically, write_json

_ID = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]{6}")
_RECORD, _POSTER, _GROUP, _SOURCE = "record.json", "poster.jpg", "group.json", "source.mp4"
_POSTER_HEIGHT = 200
_SECONDS_UNTIL_ABANDONED = 3600
_NO_ROOM = "Free some disk space, or set COSMOS_DEMO_HOME to a folder that you can write."

Frames = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Entry:
    folder: Path
    record: Record

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def file(self) -> Path:
        return self.folder / ("result.png" if self.record.recipe.frames == 1 else "result.mp4")

    @property
    def poster(self) -> Path:
        return self.folder / _POSTER

    @property
    def start_files(self) -> list[Path]:
        count = MODES[self.record.recipe.mode].start_frames
        return [self.folder / f"start-{number}.png" for number in range(count)]

    @property
    def actions_file(self) -> Path | None:
        return self._side_files.actions

    @property
    def plot(self) -> Path | None:
        return self._side_files.plot

    @property
    def last_frame(self) -> Path | None:
        """Without compression, so that a rollout can go on from it."""
        mode = MODES[self.record.recipe.mode]
        return self.folder / "last.png" if mode.action and mode.draws else None

    @property
    def source(self) -> Path | None:
        """A transfer's clip, with the result's size, length and rate."""
        return file if (file := self.folder / _SOURCE).is_file() else None

    @property
    def control_files(self) -> dict[str, Path]:
        return self._side_files.controls

    def start(self) -> Frames:
        mode = MODES[self.record.recipe.mode]
        if mode.controlled:
            # The model never saw it, so it need not be exact.
            return self._frames(self.source, "mp4") if self.source else ()
        if mode.whole_clip:
            return self._frames(self.exact_file("clip"))
        return tuple(read_clip(file).frames[0] for file in self.start_files)

    def controls(self) -> dict[str, Frames]:
        return {name: self._frames(self.exact_file(name)) for name in self.control_files}

    def actions(self) -> np.ndarray | None:
        if self.actions_file is None:
            return None
        recipe = self.record.recipe
        with suppress(OSError, ValueError, TypeError, OverflowError, RecursionError):
            rows = np.array(json.loads(self.actions_file.read_bytes()), np.float32)
            if rows.shape == (recipe.frames - 1, DOMAINS[str(recipe.domain)].width):
                return rows
        raise _damaged(self.folder)

    def exact_file(self, name: str) -> Path:
        """A control or a clip as the model saw it. Browsers do not play these."""
        return self.folder / f"{name}.mkv"

    @property
    def _side_files(self) -> SideFiles:
        return SideFiles.of(self.file, self.record.recipe, with_inputs=True)

    def _frames(self, file: Path, container: str = "matroska") -> Frames:
        with suppress(ValueError):
            if len(frames := read_frames(file, container)) == self.record.recipe.frames:
                return frames
        raise _damaged(self.folder)

    def membership(self) -> Membership | None:
        """None for a result that was made alone."""
        try:
            return Membership.parse((self.folder / _GROUP).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            problem = "This result's scores or comparison cannot be read."
            raise UserError(problem, "They are damaged, or from a newer version.") from error

    def join(self, membership: Membership) -> None:
        # It may have been deleted while the others were being made.
        if self.folder.is_dir():
            write_json(self.folder / _GROUP, membership.as_dict(), _NO_ROOM)


@dataclass(frozen=True)
class Gallery:
    folder: Path

    def check_writable(self) -> None:
        check_destination(self.folder, _NO_ROOM)

    def add(self, result: Result) -> Entry:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}"
        self._clear_abandoned()
        try:
            with atomically(self.folder / name) as draft:
                _fill(Entry(draft, result.record), result)
        except UserError as error:
            raise UserError(f"The result could not be saved. {error.problem}", _NO_ROOM) from error
        return Entry(self.folder / name, result.record)

    def ids(self) -> list[str]:
        """Newest first."""
        with suppress(OSError):
            names = (path.name for path in self.folder.iterdir())
            return sorted(filter(_ID.fullmatch, names), reverse=True)
        return []

    def get(self, entry_id: object) -> Entry:
        """One that cannot be read is reported, and left as it is."""
        folder = self._folder_of(entry_id)
        try:
            entry = Entry(folder, Record.parse((folder / _RECORD).read_bytes()))
            entry.file.stat()
        except NewerFormat as error:
            problem = "That result was saved by a newer version of the app."
            raise UserError(problem, "Update the app to open it.") from error
        except (OSError, ValueError) as error:
            raise _damaged(folder) from error
        return entry

    def delete(self, entry_id: object) -> None:
        folder = self._folder_of(entry_id)
        try:
            shutil.rmtree(folder.rename(self.folder / f"{UNFINISHED}{folder.name}"))
        except OSError as error:
            problem = f"The result could not be deleted: {error.strerror}."
            raise UserError(problem, "Check the gallery folder's permissions.") from error

    def _folder_of(self, entry_id: object) -> Path:
        if not (_ID.fullmatch(str(entry_id)) and (self.folder / str(entry_id)).is_dir()):
            raise UserError("That result is not in the gallery any more.", "Reload the page.")
        return self.folder / str(entry_id)

    def _clear_abandoned(self) -> None:
        """What a killed run left half-written. A recent one may be another copy's, in progress."""
        for folder in self.folder.glob(f"{UNFINISHED}*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                    shutil.rmtree(folder)


def _damaged(folder: Path) -> UserError:
    remedy = f"What is left of it is in the gallery's folder {folder.name}."
    return UserError("That result is damaged.", remedy)


def _fill(entry: Entry, result: Result) -> None:
    recipe, mode = result.record.recipe, MODES[result.record.recipe.mode]
    write_result(entry.file, result, with_inputs=True)
    if not mode.whole_clip:
        for file, frame in zip(entry.start_files, result.start, strict=True):
            write_png(file, frame)
    elif not mode.controlled:
        write_lossless(entry.exact_file("clip"), result.start)
    elif result.start:
        write_video(entry.folder / _SOURCE, result.start, recipe.fps)
    for name, frames in result.controls.items():
        write_lossless(entry.exact_file(name), frames)
    if entry.last_frame:
        write_png(entry.last_frame, result.frames[-1])
    middle = result.frames[len(result.frames) // 2]
    entry.poster.write_bytes(thumbnail_jpeg(middle, _POSTER_HEIGHT))
    write_json(entry.folder / _RECORD, result.record.as_dict())
