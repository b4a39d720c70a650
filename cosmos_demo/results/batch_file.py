"""A JSON Lines file that a killed run can go on with. A row is whole, or it is not there."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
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
    # Where a file can have several rows.
    id: str | None = None
    job: dict[str, Any]
    error: str | None = None
    backend: str | None = None
    finish: str | None = None


class _Outages(BaseModel):
    format: Literal[1]
    counts: dict[str, int]


def first_row(file: Path, *, skip_errors: bool) -> Row | None:
    """None also for a file that cannot be read. `BatchFile.opened` says what is wrong with it."""
    with suppress(OSError, ValueError, RecursionError), file.open("rb") as lines:
        rows = (Row.model_validate(json.loads(line)) for line in lines if line.strip())
        return next((row for row in rows if row.error is None or not skip_errors), None)
    return None


def read_rows(file: Path, names: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The row of each of `names` in a finished batch, in that order, and one at a time."""
    with file.open("rb") as lines:
        starts, start = {}, 0
        for line in lines:
            if line.strip():
                row = json.loads(line)
                starts[row.get("id") or row["file"]] = start
            start += len(line)
        for name in names:
            lines.seek(starts[name])
            yield json.loads(lines.readline())


def files_of_batch(file: Path) -> tuple[Path, Path, Path]:
    """The rows, the lock, and the count of outages."""
    return file, file.with_name(f".{file.name}.lock"), file.with_name(f".{file.name}.outages")


class BatchFile:
    """`job` says what each row answers. Rows of another job are never mixed in, or lost.

    A row's name is its file, unless `describe` gives keys for it, such as a manifest's columns.
    Then the name is stored as its `id`, and those keys are kept up to date.
    """

    def __init__(
        self,
        file: Path,
        job: dict[str, Any],
        describe: Callable[[str], dict[str, Any] | None] = lambda name: None,
    ) -> None:
        self._file, self._lock_file, self._outages_file = files_of_batch(file)
        # As it will be read back, with lists for tuples.
        self._job = json.loads(json.dumps(job))
        self._describe = describe
        self._needs_update = False
        # By name: whether its row is an error.
        self.failed: dict[str, bool] = {}
        # The names whose replies the token limit cut off.
        self.cut_off: set[str] = set()
        # By name with no row: how often the server or the machine has failed on it, in any run.
        self.outages = Counter[str]()

    def add(self, name: str, row: dict[str, Any]) -> None:
        about = self._describe(name)
        about = {**about, "id": name} if about else {"file": name}
        line = json.dumps({"format": FORMAT, **about, **row, "job": self._job})
        with self._writing(), self._file.open("ab") as opened:
            opened.write(f"{line}\n".encode())
            opened.flush()
            os.fsync(opened.fileno())
        self._count(name, row.get("error"), row.get("finish"))
        del self.outages[name]

    def _count(self, name: str, error: str | None, finish: str | None) -> None:
        self.failed[name] = error is not None
        if finish == "length":
            self.cut_off.add(name)

    def _rewrite(self, *, drop_errors: bool) -> None:
        with atomically(self._file) as draft, self._file.open("rb") as old, draft.open("w") as new:
            for row in map(json.loads, filter(bytes.strip, old)):
                if not (drop_errors and "error" in row):
                    print(json.dumps(self._updated(row)), file=new)
        if drop_errors:
            self.failed = {name: False for name, failed in self.failed.items() if not failed}

    def _updated(self, row: dict[str, Any]) -> dict[str, Any]:
        if "id" not in row:
            return row
        if about := self._describe(row["id"]):
            return {key: value for key, value in row.items() if key != "outdated"} | about
        return row | {"outdated": True}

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
            if retry_errors or self._needs_update:
                self._rewrite(drop_errors=retry_errors)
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
                        self._take(json.loads(line), retry_errors)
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

    def _take(self, stored: dict[str, Any], retry_errors: bool) -> None:
        row = Row.model_validate(stored)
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
        self._count(row.id or row.file, row.error, row.finish)
        self._needs_update |= self._updated(stored) != stored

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
