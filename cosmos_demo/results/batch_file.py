"""A JSON Lines file that a killed run can go on with. A row is whole, or it is not there."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from cosmos_demo.errors import UserError
from cosmos_demo.storage import atomically

FORMAT = 1
_ROW_START = b'{"format": '


class Row(BaseModel):
    """What going on needs of a row. The answer's own keys are not read back."""

    format: int
    file: str
    job: dict[str, Any]
    error: str | None = None
    backend: str | None = None


class _Outages(BaseModel):
    format: Literal[1]
    counts: dict[str, int]


def first_row(file: Path, *, skip_errors: bool) -> Row | None:
    """None also for a file that cannot be read. `BatchFile.opened` says what is wrong with it."""
    with suppress(OSError, ValueError, RecursionError), file.open("rb") as lines:
        rows = (Row.model_validate(json.loads(line)) for line in lines if line.strip())
        return next((row for row in rows if row.error is None or not skip_errors), None)
    return None


def files_of_batch(file: Path) -> tuple[Path, Path, Path]:
    """The rows, the lock, and the count of outages."""
    return file, file.with_name(f".{file.name}.lock"), file.with_name(f".{file.name}.outages")


class BatchFile:
    """`job` says what each row answers. Rows of another job are never mixed in, or lost."""

    def __init__(self, file: Path, job: dict[str, Any]) -> None:
        self._file, self._lock_file, self._outages_file = files_of_batch(file)
        self._job = job
        # By file: whether its row is an error.
        self.failed: dict[str, bool] = {}
        # By file with no row: how often the server or the machine has failed on it, in any run.
        self.outages = Counter[str]()

    def add(self, name: str, row: dict[str, Any]) -> None:
        line = json.dumps({"format": FORMAT, "file": name, **row, "job": self._job})
        with self._writing(), self._file.open("ab") as opened:
            opened.write(f"{line}\n".encode())
            opened.flush()
            os.fsync(opened.fileno())
        self.failed[name] = "error" in row
        del self.outages[name]

    def _drop_errors(self) -> None:
        with atomically(self._file) as draft, self._file.open("rb") as old, draft.open("wb") as new:
            new.writelines(row for row in old if row.strip() and "error" not in json.loads(row))
        self.failed = {name: False for name, failed in self.failed.items() if not failed}

    @contextmanager
    def opened(self, *, retry_errors: bool = False) -> Iterator["BatchFile"]:
        lock = FileLock(self._lock_file, timeout=0)
        with self._writing():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                problem = f"Another run is writing to {self._file}."
                raise UserError(problem, "Wait for it, or give another --out.") from None
        try:
            with self._writing():
                self._read(retry_errors)
            if retry_errors:
                self._drop_errors()
            with self._keeping_outages():
                yield self
        finally:
            lock.release()

    @contextmanager
    def _keeping_outages(self) -> Iterator[None]:
        """Losing the counts only makes a clip be tried more often, so no fault here is fatal."""
        with suppress(OSError, ValueError, RecursionError):
            counts = _Outages.model_validate(json.loads(self._outages_file.read_bytes())).counts
            self.outages.update({name: counts[name] for name in counts.keys() - self.failed.keys()})
        try:
            yield
        finally:
            with suppress(OSError):
                if self.outages:
                    self._outages_file.write_text(json.dumps({"format": 1, "counts": self.outages}))
                else:
                    self._outages_file.unlink(missing_ok=True)

    def _read(self, retry_errors: bool) -> None:
        with self._file.open("ab+") as opened:
            opened.seek(0)
            whole = 0
            for number, line in enumerate(opened, start=1):
                try:
                    if line.strip():
                        # Not pydantic's parser, which refuses a file name that is not UTF-8.
                        self._take(Row.model_validate(json.loads(line)), retry_errors)
                except (ValueError, RecursionError) as error:
                    if _is_cut_short(line, error):
                        opened.truncate(whole)  # Its clip is asked again.
                        return
                    problem = f"Line {number} of {self._file} is not a row of a batch."
                    raise UserError(problem, "Give another --out.") from None
                whole += len(line)
                if not line.endswith(b"\n"):
                    opened.write(b"\n")
                    return

    def _take(self, row: Row, retry_errors: bool) -> None:
        if row.format != FORMAT:
            problem = f"{self._file} is from a newer version."
            raise UserError(problem, "Update the app, or give another --out.")
        # A setting that did not exist when the row was written counts as not given.
        changed = [key for key in self._job | row.job if row.job.get(key) != self._job.get(key)]
        # A wrong setting may be what made a row an error.
        if changed and not (retry_errors and row.error is not None):
            raise UserError(
                f"{self._file} was made with {changed[0]} set to {row.job.get(changed[0])!r}.",
                "Give the same again to go on, or another --out.",
            )
        self.failed[row.file] = row.error is not None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"{self._file} cannot be written: {error.strerror}.",
                "Free some space or give another --out. The same command then goes on.",
            ) from error


def _is_cut_short(line: bytes, error: Exception) -> bool:
    """Whether it is the start of a row that a kill interrupted."""
    is_start = not line.endswith(b"\n") and _ROW_START.startswith(line[: len(_ROW_START)])
    return is_start and isinstance(error, json.JSONDecodeError)
