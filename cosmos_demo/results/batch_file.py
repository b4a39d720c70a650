"""A JSON Lines file that a killed run can go on with. A row is whole, or it is not there."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cosmos_demo.errors import UserError
from cosmos_demo.storage import atomically

FORMAT = 1
_ROW_START = b'{"format": '


class BatchFile:
    """`job` says what each row answers. Rows of another job are never mixed in, or lost."""

    def __init__(self, file: Path, job: dict[str, Any]) -> None:
        self._file, self._job = file, job
        # By file: whether its row is an error.
        self.failed: dict[str, bool] = {}

    def add(self, name: str, row: dict[str, Any]) -> None:
        line = json.dumps({"format": FORMAT, "file": name, **row, "job": self._job})
        with self._writing(), self._file.open("ab") as opened:
            opened.write(f"{line}\n".encode())
            opened.flush()
            os.fsync(opened.fileno())
        self.failed[name] = "error" in row

    def _drop_errors(self) -> None:
        with atomically(self._file) as draft, self._file.open("rb") as old, draft.open("wb") as new:
            new.writelines(row for row in old if row.strip() and "error" not in json.loads(row))
        self.failed = {name: False for name, failed in self.failed.items() if not failed}

    @contextmanager
    def opened(self, *, retry_errors: bool = False) -> Iterator["BatchFile"]:
        lock = FileLock(self._file.with_name(f".{self._file.name}.lock"), timeout=0)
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
            yield self
        finally:
            lock.release()

    def _read(self, retry_errors: bool) -> None:
        with self._file.open("ab+") as opened:
            opened.seek(0)
            whole = 0
            for number, line in enumerate(opened, start=1):
                try:
                    row = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError):
                    if not line.endswith(b"\n") and _ROW_START.startswith(line[: len(_ROW_START)]):
                        opened.truncate(whole)  # A kill cut it short, and it is asked again.
                        return
                    row = False
                if row is not None:
                    self._take(row, number, retry_errors)
                whole += len(line)
                if not line.endswith(b"\n"):
                    opened.write(b"\n")
                    return

    def _take(self, row: Any, number: int, retry_errors: bool) -> None:
        remedy = "Give another --out."
        if not (isinstance(row, dict) and isinstance(row.get("file"), str) and "job" in row):
            raise UserError(f"Line {number} of {self._file} is not a row of a batch.", remedy)
        if row.get("format") != FORMAT:
            raise UserError(
                f"{self._file} is from a newer version.", f"Update the app. Or: {remedy}"
            )
        # A wrong setting may be what made a row an error.
        if row["job"] != self._job and not (retry_errors and "error" in row):
            before = row["job"] if isinstance(row["job"], dict) else {}
            name = next((key for key in self._job if before.get(key) != self._job[key]), "job")
            problem = f"{self._file} was made with {name} set to {before.get(name)!r}."
            raise UserError(problem, "Give the same again to go on, or another --out.")
        self.failed[row["file"]] = "error" in row

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"{self._file} cannot be written: {error.strerror}.",
                "Free some space or give another --out. The same command then goes on.",
            ) from error
