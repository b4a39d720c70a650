"""Delete visitors' files once they are old, or too many."""

import math
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cosmos_demo.profiles import Profile
from cosmos_demo.ui.shutdown import Shutdown
from cosmos_demo.ui.visits import PUBLIC, RESULTS, VISITS

_SECONDS_BETWEEN_SWEEPS = 30
# In a visitor's folder, beside their results. Each expires by itself.
_CONVERSATIONS = "conversations"


@dataclass(frozen=True)
class FileCleaner:
    profile: Profile
    scratch: Path

    def run(self, shutdown: Shutdown) -> None:
        while not shutdown.wait(_SECONDS_BETWEEN_SWEEPS):
            self.sweep(time.time())

    def sweep(self, now: float) -> None:
        room = self.profile.disk_bytes
        for written, size, kept, path in sorted(self._stored_files(), reverse=True):
            if now - written > kept or (room is not None and size > room):
                _delete(path)
            elif room is not None:
                room -= size
        for pattern in (f"{RESULTS}/*/{_CONVERSATIONS}", f"{RESULTS}/*"):
            for folder in self.scratch.glob(pattern):
                with suppress(OSError):  # It is not empty.
                    if now - folder.stat().st_mtime > self.profile.upload_seconds:
                        folder.rmdir()

    def _stored_files(self) -> Iterator[tuple[float, int, float, Path]]:
        scratch, profile = self.scratch, self.profile
        uploads = [
            each for each in scratch.glob("*/") if each.name not in (VISITS, PUBLIC, RESULTS)
        ]
        results = [each for each in scratch.glob(f"{RESULTS}/*/*") if each.name != _CONVERSATIONS]
        results += scratch.glob(f"{RESULTS}/*/{_CONVERSATIONS}/*")
        groups = [
            (profile.upload_seconds, [*uploads, *scratch.glob(f"{VISITS}/*/*")]),
            (profile.result_seconds or math.inf, results),
        ]
        for kept, paths in groups:
            for path in paths:
                with suppress(OSError):
                    files = [file.stat() for file in (path, *path.rglob("*"))]
                    # Hard links share their bytes.
                    size = sum(file.st_size // max(1, file.st_nlink) for file in files)
                    yield files[0].st_mtime, size, kept, path


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
