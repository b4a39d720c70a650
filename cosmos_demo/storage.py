"""Write a file or a folder whole, and read stored JSON that has a format version."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError

UNFINISHED = ".unfinished-"
_CHECK_THE_FOLDER = "Check that its folder is writable and that the disk has room."


class NewerFormat(ValueError):
    """Written by a later version of the app."""


@contextmanager
def atomically(path: Path, remedy: str = _CHECK_THE_FOLDER) -> Iterator[Path]:
    """Give a hidden path to write a file or a folder at, which then takes the place of `path`.

    After an error, a kill or a power cut, `path` is either as it was or complete.
    """
    draft = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file() and not file.is_symlink():
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
        if draft.is_dir() and path.exists():
            path.rmdir()  # Windows does not rename over an empty folder.
        draft.replace(path)
    except OSError as error:
        problem = f"“{path.name}” could not be written: {error.strerror or error}."
        raise UserError(problem, remedy) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def write_json(path: Path, content: Mapping[str, Any], remedy: str = _CHECK_THE_FOLDER) -> None:
    with atomically(path, remedy) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def parse_json(text: str | bytes, newest_format: int) -> dict[str, Any]:
    """Raises `ValueError` for anything but an object with a format that this version can read."""
    try:
        # Not pydantic's parser, which refuses the escapes of a file name that is not UTF-8.
        stored: dict[str, Any] = json.loads(text)
        if stored["format"] > newest_format:
            raise NewerFormat
    except (TypeError, KeyError, RecursionError) as error:
        raise ValueError("It has no format version.") from error
    return stored
