"""One input file, with the limits, the stop flag and the deadline that apply to reading it."""

import io
import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.media.limits import Limits
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.units import format_bytes

LOWEST_SOURCE_FPS, HIGHEST_SOURCE_FPS = 0.001, 10_000
_LFS_POINTER = b"version https://git-lfs"


Media = str | os.PathLike[str] | MemoryFrames | Excerpt


class Source:
    """Refuses what is plainly not media on creation. Every read of the file goes through it."""

    def __init__(
        self,
        path: Media,
        limits: Limits,
        stop: threading.Event | None,
        fps: float | None = None,
    ) -> None:
        """`fps` is the frame rate that the user gives for a video that has no timestamps."""
        if fps is not None and not LOWEST_SOURCE_FPS <= fps <= HIGHEST_SOURCE_FPS:
            raise UserError(
                f"The source frame rate cannot be {fps}.",
                f"Give a number from {LOWEST_SOURCE_FPS} to {HIGHEST_SOURCE_FPS:,}, such as 30.",
            )
        self.excerpt = path if isinstance(path, Excerpt) else None
        if isinstance(path, Excerpt):
            path, fps = path.path, None
        self.fps = fps
        self.frames = path if isinstance(path, MemoryFrames) else None
        self.path = Path(path.name if isinstance(path, MemoryFrames) else path)
        self.name = f"“{self.path.name}”"
        self.limits = limits
        self._stop = stop or threading.Event()
        self.renew()
        self.is_folder = not self.frames and os.path.isdir(self.path)  # noqa: PTH112 (never raises)
        if self.frames or self.is_folder:
            return
        self.byte_count = self._measure()
        with self.open() as file:
            self.head = file.read(1024)
        if self.head.startswith(_LFS_POINTER):
            raise UserError(
                f"{self.name} is a Git LFS pointer, not the video or picture itself.",
                "Run `git lfs pull` in its repository, or download the real file.",
            )

    def inside(self, file: Path) -> "Source":
        """One of a folder's files, under the same limits and stop flag."""
        self.check()
        return Source(file, self.limits, self._stop)

    def renew(self) -> None:
        """Start the time limit over, for the next piece of work on this file."""
        self._deadline = time.monotonic() + self.limits.max_work_seconds

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        self.check()
        try:
            file = _InterruptibleFile(self)
        except OSError as error:
            raise self.unreadable(error) from error
        with file:
            try:
                yield file
            except Exception:
                # An interrupted read looks like damage to a decoder. Report the real cause.
                self.check()
                raise
            self.check()

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set() or time.monotonic() >= self._deadline

    def check(self) -> None:
        """Raise if the work should end now."""
        if self._stop.is_set():
            raise Stopped
        if self.interrupted:
            raise UserError(
                f"Reading {self.name} took longer than the limit of "
                f"{format_seconds(self.limits.max_work_seconds)}.",
                "Trim it, or export it as an H.264 MP4 at a lower resolution.",
            )

    def check_pixels(self, width: int, height: int, limit: int) -> None:
        if width * height > limit:
            raise UserError(
                f"{self.name} is {width}×{height} pixels, "
                f"over the limit of {limit / 1e6:g} megapixels.",
                "Scale it down and try again.",
            )

    def check_length(self, seconds: float) -> None:
        if seconds > self.limits.max_seconds:
            raise UserError(
                f"{self.name} is longer than the limit of "
                f"{format_seconds(self.limits.max_seconds)}.",
                "Trim it to the part that matters.",
            )

    def undecodable(self) -> UserError:
        return UserError(
            f"{self.name} is damaged: none of it could be decoded.",
            "Copy or export it again from the original.",
        )

    def _measure(self) -> int:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise UserError(f"{self.name} does not exist.", "Check the path.") from error
        except OSError as error:
            raise self.unreadable(error) from error
        if not stat.S_ISREG(status.st_mode):
            raise UserError(
                f"{self.name} is a pipe or a device, not a file.", "Save it to a file first."
            )
        if status.st_size == 0:
            raise UserError(f"{self.name} is empty.", "Copy, download or record it again.")
        if status.st_size > self.limits.max_bytes:
            raise UserError(
                f"{self.name} is {format_bytes(status.st_size)}, "
                f"over the limit of {format_bytes(self.limits.max_bytes)}.",
                "Trim it, or export it at a lower quality.",
            )
        return status.st_size

    def unreadable(self, error: OSError) -> UserError:
        return UserError(
            f"{self.name} cannot be opened: {(error.strerror or 'unknown error').lower()}.",
            "Check that you have permission to read it.",
        )


class _InterruptibleFile(io.BufferedReader):
    """Ends early once the work should, which breaks a library out of a long search for data.

    Failures are return values because exceptions cannot cross FFmpeg's C code.
    """

    # FFmpeg would take a real name as a hint at the format, a protocol or a pattern.
    name = ""

    def __init__(self, source: Source) -> None:
        super().__init__(io.FileIO(source.path))
        self._source = source

    def read(self, size: int | None = -1, /) -> bytes:
        if self._source.interrupted:
            return b""
        # A damaged header can ask for gigabytes, which would be allocated before the read.
        return super().read(size and min(size, self._source.byte_count))

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except (OSError, ValueError):
            return -1


def format_seconds(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{round(seconds, 1):g} s"
