"""Remember whether Edge-LLM passed its check, for one checkpoint, version and GPU."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cosmos_demo.backends.store import Check, EngineFolder
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.hub import revision_of
from cosmos_demo.settings import home


def folder() -> Path:
    return home() / "edge-llm"


def stored_check(checkpoint: Path, hardware: Hardware) -> EngineFolder:
    """It holds only the check's result: Edge-LLM keeps its engines itself."""
    assert hardware.edge_llm is not None
    key = [revision_of(checkpoint), hardware.edge_llm.version, hardware.device_name]
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
    stored = EngineFolder(folder() / f"check-{name}", {}, hardware.device_name)
    # Version 0.1.0 kept each result in a file of its own.
    with suppress(OSError, ValueError, UserError):
        old = folder() / f"verdict-{name}.json"
        check = Check.model_validate_json(old.read_bytes())
        record_answers(stored, check.passed, check.reason.partition(" To check it again")[0])
        old.unlink()
    return stored


def record_answers(stored: EngineFolder, passed: bool, reason: str) -> None:
    place = f"{folder().name}/{stored.folder.name}"
    retry = "" if passed else f" To check it again, delete {place} in the app's home folder."
    stored.record_check(passed, reason + retry)


@contextmanager
def clearing_killed_builds() -> Iterator[None]:
    """Around a start. Edge-LLM never deletes them, and another copy of the app may be building."""

    def clear() -> None:
        for staging in folder().rglob(".building-*"):
            shutil.rmtree(staging, ignore_errors=True)

    with ExitStack() as held:
        with suppress(OSError):
            folder().mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder() / "starting.lock", timeout=0))
            clear()
            held.callback(clear)
        yield
