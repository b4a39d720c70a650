"""Clips sampled for a model, remembered so that a conversation decodes its file once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cosmos_demo.engines.clip_budget import ClipBudget
from cosmos_demo.events import Progress
from cosmos_demo.media import Clip, crop_to, read_clip
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.media.picture import is_animated, open_image
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.media.source import Source
from cosmos_demo.memo import Memo
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.checks import well_formed

AnyMedia = Path | MemoryFrames | Excerpt

_MOST_CLIPS = 8
# One frame would be a picture, which has no time.
_FEWEST_FRAMES = 2


class ClipReader:
    def __init__(self, limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._clips: Memo[Clip] = Memo(_MOST_CLIPS)

    def read_views(
        self,
        media: Sequence[AnyMedia],
        budget: ClipBudget,
        fps: float,
        run: RunContext,
        start: float = 0.0,
        end: float | None = None,
        source_fps: float | None = None,
    ) -> list[Clip]:
        """Each gets an equal share of the budget. A picture beside a clip has no range."""
        if (count := len(media)) > 1:
            frames = max(min(_FEWEST_FRAMES, budget.frames), budget.frames // count)
            budget = replace(budget, frames=frames, tokens=budget.tokens // count)
        clips = []
        for each in media:
            part = (0.0, None) if count > 1 and start and self._is_picture(each) else (start, end)
            clips.append(self.read(each, budget, fps, run, *part, source_fps))
        return clips

    def _is_picture(self, media: AnyMedia) -> bool:
        if isinstance(media, MemoryFrames):
            return len(media.pictures) == 1
        source = Source(media, self._limits, None)
        if source.is_folder:
            return False
        with open_image(source) as image:
            return image is not None and not is_animated(image)

    def read(
        self,
        path: AnyMedia,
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
        key = (_identity(path), fps, budget.frames, start, end, size, source_fps)
        return self._clips.get(key, decode, run.stop)


def view_names(media: Sequence[AnyMedia]) -> list[str]:
    """Their own names, with the folder or a number added where two would be the same."""
    media = [each.absolute() if isinstance(each, Path) else each for each in media]
    names = [each.name for each in media]
    for longer in (
        lambda at, each: f"{each.parent.name}/{each.name}" if isinstance(each, Path) else each.name,
        lambda at, each: f"{each.name} {at + 1}",
    ):
        if len(set(names)) < len(names):
            names = [longer(at, each) for at, each in enumerate(media)]
    return [well_formed(name) for name in names]


def _identity(media: AnyMedia) -> object:
    """It changes when the content does."""
    if isinstance(media, MemoryFrames):
        return media.key
    with suppress(OSError, ValueError):  # Reading it says what is wrong.
        path = media if isinstance(media, Path) else media.path
        files = map(Path.stat, sorted(path.iterdir()) if path.is_dir() else [path])
        return media, hash(tuple((each.st_ino, each.st_size, each.st_mtime_ns) for each in files))
    return object()
