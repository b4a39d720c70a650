"""What backends build, on disk: what it was built from, whether it is whole, and its checks."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil
from pydantic import BaseModel

from cosmos_demo.errors import UserError
from cosmos_demo.models.plan import BuildStatus
from cosmos_demo.scratch import scratch_folder
from cosmos_demo.settings import home
from cosmos_demo.storage import atomically

MANIFEST = "cosmos-demo-engine.json"
# The suffix of a file beside an engine, in which its runtime keeps what it has compiled.
RUNTIME_CACHE = ".runtime-cache"
_WORK = ".work"


class StoredFile(BaseModel):
    bytes: int
    sha256: str


class Check(BaseModel):
    passed: bool
    reason: str


class Manifest(BaseModel):
    format: Literal[1] = 1
    key: dict[str, Any]
    files: dict[str, StoredFile] = {}
    # Whatever the backend measured as it built.
    reports: dict[str, Any] = {}
    # By the name of the device.
    checks: dict[str, Check] = {}
    # The process that is checking it now, and when that process started.
    trial: tuple[int, float] | None = None


@dataclass(frozen=True)
class EngineFolder:
    """The place for one model's engine, in one precision, for one kind of device."""

    folder: Path
    # All that the engine depends on. Each name reads as "The ... has changed".
    key: Mapping[str, Any]
    device_name: str

    def status(self) -> BuildStatus | None:
        """Quick: it reads no engine."""
        if not (self.folder / MANIFEST).exists():
            return None
        try:
            manifest = self.manifest()
            changed = [name for name in self.key if manifest.key.get(name) != self.key[name]]
            if "exporter" in changed:
                reason = "Its engine was built by another version of the app, and needs a rebuild."
                return BuildStatus("stale", reason)
            if changed:
                reason = f"The {changed[0]} has changed since its engine was built."
                return BuildStatus("stale", reason)
            check = manifest.checks.get(self.device_name)
            if check and not check.passed:
                return BuildStatus("failed", check.reason)
            if manifest.trial and not _is_running(*manifest.trial):
                return BuildStatus("failed", "The app ended abruptly while checking its engine.")
            for name, file in manifest.files.items():
                if (self.folder / name).stat().st_size != file.bytes:
                    raise ValueError
        except (OSError, ValueError):
            reason = "Its engine is damaged, or from another version of the app."
            return BuildStatus("stale", reason)
        if check:
            return BuildStatus("passed", check.reason)
        unchecked = BuildStatus("unchecked", "Its engine is checked against PyTorch at first use.")
        return unchecked if manifest.files else None

    def state(self) -> str | None:
        return status.state if (status := self.status()) else None

    def manifest(self) -> Manifest:
        return Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())

    def is_intact(self) -> bool:
        """Reads the files, and deletes one that is corrupt, which makes the folder stale."""
        for name, file in self.manifest().files.items():
            with _writing_to(self.folder):
                if _digest(self.folder / name) != file.sha256:
                    (self.folder / name).unlink()
                    return False
        return True

    def clear(self) -> None:
        """Delete what is stored, to leave room on the disk for its replacement."""
        with _writing_to(self.folder):
            (self.folder / MANIFEST).unlink(missing_ok=True)
            for file in filter(Path.is_file, self.folder.glob("*")):
                file.unlink()

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder to build in. Whatever `install` has not taken from it is deleted."""
        try:
            with scratch_folder(self.folder / _WORK) as work, _writing_to(self.folder):
                yield work
        finally:
            with suppress(OSError):
                if not any((self.folder / _WORK).glob("run-*")):
                    for lock in (self.folder / _WORK).iterdir():
                        lock.unlink()
                    (self.folder / _WORK).rmdir()
                    self.folder.rmdir()

    def install(
        self,
        files: Sequence[Path],
        reports: Mapping[str, Any],
        extras: Sequence[Path] = (),
        check: Check | None = None,
    ) -> None:
        """The manifest goes first and comes back last, so no mix of old and new is ever used.

        `extras` are moved in too, but the engine does not need them.
        """
        stored = {f.name: StoredFile(bytes=f.stat().st_size, sha256=_digest(f)) for f in files}
        (self.folder / MANIFEST).unlink(missing_ok=True)
        for file in (*files, *extras):
            file.replace(self.folder / file.name)
        self._drop_runtime_caches(stored)
        checks = {self.device_name: check} if check else {}
        self._write(
            Manifest(key=dict(self.key), files=stored, reports=dict(reports), checks=checks)
        )

    @contextmanager
    def being_checked(self) -> Iterator[None]:
        """An engine that takes the process down with it must not be tried at every start."""
        before, process = self.manifest(), psutil.Process()
        self._write(before.model_copy(update={"trial": (process.pid, process.create_time())}))
        try:
            yield
        finally:
            self._write(before)

    def record_check(self, passed: bool, reason: str) -> None:
        """Store the result for this device. An engine that failed gives its disk space back."""
        current = self.state() not in (None, "stale")
        manifest = self.manifest() if current else Manifest(key=dict(self.key))
        manifest.checks[self.device_name] = Check(passed=passed, reason=reason)
        files, manifest.trial = manifest.files, None
        if not any(check.passed for check in manifest.checks.values()):
            manifest.files = {}
        self._write(manifest)
        with _writing_to(self.folder):
            for name in files.keys() - manifest.files.keys():
                (self.folder / name).unlink(missing_ok=True)
            self._drop_runtime_caches(files.keys() - manifest.files.keys())

    def _drop_runtime_caches(self, engines: Iterable[str]) -> None:
        for name in engines:
            (self.folder / name).with_suffix(RUNTIME_CACHE).unlink(missing_ok=True)

    def _write(self, manifest: Manifest) -> None:
        with atomically(self.folder / MANIFEST) as draft:
            draft.write_text(manifest.model_dump_json(indent=1, exclude_none=True), "utf-8")


def default_folder(model_name: str, precision: str, identity: tuple[str, ...]) -> Path:
    """A readable name in the app's store. `identity` tells apart those that share one."""
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:10]
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", model_name)[:40]
    return home() / "engines" / f"{readable}-{precision}-{digest}"


def _is_running(pid: int, started: float) -> bool:
    with suppress(psutil.Error):
        return abs(psutil.Process(pid).create_time() - started) < 1
    return False


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check that it can be written, and that its disk has room."
        raise UserError(f"{folder} cannot be used: {error.strerror}.", remedy) from error
