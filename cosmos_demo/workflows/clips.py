"""Clips sampled for a model, remembered so that a conversation decodes its file once."""

from contextlib import suppress
from pathlib import Path

from cosmos_demo.catalog.reasoners import Family
from cosmos_demo.events import Progress
from cosmos_demo.media import Clip, read_clip
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.memo import Memo
from cosmos_demo.run import RunContext

_MOST_CLIPS = 8


class ClipReader:
    def __init__(self, limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._clips: Memo[Clip] = Memo(_MOST_CLIPS)

    def read(
        self,
        path: Path | MemoryFrames,
        family: Family,
        fps: float,
        frames: int,
        run: RunContext,
        start: float = 0.0,
        end: float | None = None,
        source_fps: float | None = None,
    ) -> Clip:
        def decode() -> Clip:
            return read_clip(
                path,
                fps,
                frames,
                start=start,
                end=end,
                limits=self._limits,
                total_pixels=family.total_pixels,
                max_side=family.max_side,
                stop=run.stop,
                on_progress=lambda fraction: run.emit(Progress("Reading the clip", fraction)),
                source_fps=source_fps,
            )

        size = (family.total_pixels, family.max_side)
        identity = path.key if isinstance(path, MemoryFrames) else (path, _version(path))
        key = (identity, fps, frames, start, end, size, source_fps)
        return self._clips.get(key, decode, run.stop)


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):  # Reading it says what is wrong.
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
