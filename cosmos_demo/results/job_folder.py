"""The folder that jobs are generated into, which a killed run can go on with.

A job's record is written just before its file, and each appears whole or not at all. So a job is
done if it has both, and a file with no record is someone else's.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cosmos_demo.errors import UserError
from cosmos_demo.recipe import Recipe
from cosmos_demo.results.record import Record
from cosmos_demo.results.writing import check_destination
from cosmos_demo.storage import UNFINISHED, NewerFormat, atomically, parse_json, write_json

_FAILURES_FORMAT = 1
_GO_ON = "Free some space. The same command then goes on."


@dataclass(frozen=True)
class Judgement:
    # The reasoner's id, and its name as people are shown it.
    model: str
    judge: str
    physics: float | None
    following: float | None
    score: float | None
    critique: str


@dataclass(frozen=True)
class JobRecord:
    record: Record
    # What tells the files that the job started from, and the parts of them, from any others.
    inputs: dict[str, Any]
    judgement: Judgement | None = None


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, path / "manifest.jsonl"
        self.downloads, self._records = path / ".downloads", path / "records"
        self._lock_file, self._failures_file = path / ".jobs.lock", path / ".failures.json"

    def check(self) -> None:
        """Nothing is written."""
        if self.path.is_file() or self.path.suffix.lower() in (".png", ".mp4"):
            raise UserError(f"{self.path} is a file's name.", "With --jobs, give --out a folder.")
        if self.manifest.exists() and not self._records.is_dir():
            raise UserError(f"{self.manifest} would be replaced.", "Give another --out.")
        check_destination(self.path, "Give another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self._records.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._lock_file, timeout=0).acquire()
        except Timeout:
            problem = f"Another run is writing to {self.path}."
            raise UserError(problem, "Wait for it, or give another --out.") from None
        except OSError as error:
            problem = f"Nothing can be written to {self._records}: {error.strerror}."
            raise UserError(problem, "Give another --out.") from error
        with lock:
            for folder in (self.path, self._records, self.downloads):
                for left_by_a_kill in folder.glob(f"{UNFINISHED}*"):
                    with suppress(OSError):
                        left_by_a_kill.unlink()
            yield

    def file_of(self, name: str, recipe: Recipe) -> Path:
        return self.path / f"{name}.{'png' if recipe.frames == 1 else 'mp4'}"

    def names(self) -> set[str]:
        return {file.stem for file in self._records.glob("*.json")}

    def read(self, name: str) -> JobRecord | None:
        file = self._records / f"{name}.json"
        try:
            text = file.read_bytes()
            record, stored = Record.parse(text), json.loads(text)
            judgement = stored["judgement"] and Judgement(**stored["judgement"])
            return JobRecord(record, dict(stored["inputs"]), judgement)
        except FileNotFoundError:
            return None
        except NewerFormat:
            problem = f"{file} is from a newer version."
            raise UserError(problem, "Update the app, or give another --out.") from None
        except (OSError, ValueError, KeyError, TypeError):
            problem = f"{file} is not the record of a job."
            raise UserError(problem, "Delete it and its result, or give another --out.") from None

    def write(self, name: str, made: JobRecord) -> None:
        more = {"inputs": made.inputs, "judgement": made.judgement and asdict(made.judgement)}
        write_json(self._records / f"{name}.json", made.record.as_dict() | more, _GO_ON)

    def write_manifest(self, rows: Iterable[Mapping[str, Any]]) -> None:
        with atomically(self.manifest, _GO_ON) as draft:
            draft.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")

    def failures(self) -> Counter[str]:
        """How often each job has failed. Losing this only changes the order of the next run."""
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            counts = parse_json(self._failures_file.read_bytes(), _FAILURES_FORMAT)["counts"]
            return Counter({name: int(count) for name, count in counts.items()})
        return Counter()

    def write_failures(self, counts: Counter[str]) -> None:
        with suppress(UserError):
            write_json(self._failures_file, {"format": _FAILURES_FORMAT, "counts": counts})
