"""Clips sampled for a model, remembered so that a conversation decodes its file once."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cosmos_demo.engines.clip_budget import ClipBudget
from cosmos_demo.events import Progress
from cosmos_demo.media import Clip, crop_to, read_clip
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.media.sampling import fit_size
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
        budget: ClipBudget,
        fps: float,
        run: RunContext,
        start: float = 0.0,
        end: float | None = None,
        source_fps: float | None = None,
    ) -> Clip:
        def decode() -> Clip:
            clip = read_clip(
                path,
                fps,
                budget.frames,
                start=start,
                end=end,
                limits=self._limits,
                total_pixels=budget.total_pixels,
                max_side=budget.family.max_side,
                stop=run.stop,
                on_progress=lambda fraction: run.emit(Progress("Reading the clip", fraction)),
                source_fps=source_fps,
            )
            if len(clip.frames) == 1 and budget.picture_pixels:
                height, width = clip.frames[0].shape[:2]
                size = fit_size((width, height), budget.picture_pixels, None)
                return replace(clip, frames=[crop_to(clip.frames[0], size)])
            return clip

        size = (budget.total_pixels, budget.family.max_side)
        identity = path.key if isinstance(path, MemoryFrames) else (path, _version(path))
        key = (identity, fps, budget.frames, start, end, size, source_fps)
        return self._clips.get(key, decode, run.stop)


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):  # Reading it says what is wrong.
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
