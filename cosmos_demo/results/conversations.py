"""Conversations kept on disk, one folder each: a header, a file for each turn, and the clips.

Saving a turn writes that turn alone, so it costs the same however long the conversation is.
"""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cosmos_demo.errors import UserError
from cosmos_demo.storage import UNFINISHED, NewerFormat, parse_json, write_json

FORMAT = 1
_ID = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]{6}")
_HEADER = "conversation.json"
_SECONDS_KEPT_WITH_NO_TURN = 24 * 3600
_NO_ROOM = "Free some disk space, or set COSMOS_DEMO_HOME to a folder that you can write."


class Gone(UserError):
    """It was deleted, it has expired, or it is somebody else's."""

    def __init__(self) -> None:
        super().__init__("That conversation has been deleted, or has expired.", "Start a new one.")


@dataclass
class Header:
    """The clip, and how the next question will be asked. Paths start at the folder."""

    name: str
    file: str
    # Zero for a picture.
    duration: float
    suggestions: tuple[str, ...] = ()
    # The setting that the clip was opened with, and which its times depend on.
    source_fps: float | None = None
    # What a browser can play, once that has been made, and what it lacks.
    preview: str = ""
    preview_note: str = ""
    also: tuple[str, ...] = ()
    start: float = 0.0
    end: float | None = None
    settings: dict[str, str | bool | None] = field(default_factory=dict)
    # The first question.
    title: str = ""


_HEADER_TYPE = TypeAdapter(Header)


def new_id() -> str:
    """Later ones sort after earlier ones."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}"


@dataclass(frozen=True)
class ConversationFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def poster(self) -> Path:
        return self.files / "poster.jpg"

    def exists(self) -> bool:
        return self.path.is_dir()

    def relative(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def add_file(self, source: Path) -> Path:
        """A copy under the same name, which takes no room where it can be a hard link."""
        kept = self.files / uuid.uuid4().hex[:8] / source.name
        with _keeping(source.name):
            kept.parent.mkdir(parents=True)
            _link_or_copy(source, kept)
        return kept

    def add_files_of(self, other: "ConversationFolder") -> None:
        with _keeping("The clip"):
            shutil.copytree(other.files, self.files, copy_function=_link_or_copy)

    def read_header(self) -> Header:
        """One that cannot be read is reported, and left as it is."""
        try:
            stored = parse_json((self.path / _HEADER).read_bytes(), FORMAT)
            return _HEADER_TYPE.validate_python(stored)
        except NewerFormat as error:
            problem = "That conversation was saved by a newer version of the app."
            raise UserError(problem, "Update the app to open it.") from error
        except (OSError, ValueError) as error:
            remedy = f"What is left of it is in the folder conversations/{self.id}."
            raise UserError("That conversation is damaged.", remedy) from error

    def write_header(self, header: Header) -> None:
        self._write(_HEADER, asdict(header))

    def turn_ids(self) -> list[str]:
        """Oldest first."""
        return sorted(file.stem.removeprefix("turn-") for file in self.path.glob("turn-*.json"))

    def read_turn(self, turn_id: str) -> dict[str, Any]:
        """Raises `OSError` or `ValueError` if it cannot be read."""
        return parse_json((self.path / f"turn-{turn_id}.json").read_bytes(), FORMAT)

    def write_turn(self, turn_id: str, turn: Mapping[str, Any]) -> None:
        self._write(f"turn-{turn_id}.json", turn)

    def delete(self) -> None:
        try:
            shutil.rmtree(self.path.rename(self.path.with_name(f"{UNFINISHED}{self.id}")))
        except FileNotFoundError:
            pass
        except OSError as error:
            problem = f"The conversation could not be deleted: {error.strerror}."
            raise UserError(problem, "Check the gallery folder's permissions.") from error

    def _write(self, name: str, content: Mapping[str, Any]) -> None:
        # Writing would bring the folder back.
        if not self.exists():
            raise Gone
        write_json(self.path / name, {"format": FORMAT, **content}, _NO_ROOM)


@dataclass(frozen=True)
class ConversationStore:
    folder: Path

    def create(self) -> ConversationFolder:
        self._clear_abandoned()
        created = ConversationFolder(self.folder / new_id())
        with _keeping("The conversation"):
            created.path.mkdir(parents=True)
        return created

    def get(self, conversation_id: object) -> ConversationFolder:
        found = ConversationFolder(self.folder / str(conversation_id))
        if not (_ID.fullmatch(str(conversation_id)) and found.exists()):
            raise Gone
        return found

    def recent(self) -> Iterator[tuple[float, ConversationFolder]]:
        """Those that have a turn, each with the time of its last change. The latest is first."""
        for changed, each in self._by_age():
            if _ID.fullmatch(each.id) and each.turn_ids():
                yield changed, each

    def _by_age(self) -> list[tuple[float, ConversationFolder]]:
        found = []
        for path in self.folder.glob("*/"):
            with suppress(OSError):
                found.append((path.stat().st_mtime, path))
        return [(when, ConversationFolder(path)) for when, path in sorted(found, reverse=True)]

    def _clear_abandoned(self) -> None:
        """Clips that nobody asked about, and what a killed run left half-deleted."""
        for changed, each in self._by_age():
            if time.time() - changed < _SECONDS_KEPT_WITH_NO_TURN:
                continue
            if each.id.startswith(UNFINISHED) or (_ID.fullmatch(each.id) and _is_unused(each)):
                shutil.rmtree(each.path, ignore_errors=True)


def _is_unused(folder: ConversationFolder) -> bool:
    """A later version may keep its turns elsewhere, so what cannot be read is never unused."""
    try:
        if (folder.path / _HEADER).exists():
            folder.read_header()
    except UserError:
        return False
    return not folder.turn_ids()


def _link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def _keeping(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{what} cannot be kept: {error.strerror or error}.", _NO_ROOM) from error
