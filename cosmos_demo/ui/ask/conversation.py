"""One visitor's clip and conversation, and the values that the page draws from them."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosmos_demo.media import Clip, thumbnail_jpeg
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.units import count_of
from cosmos_demo.workflows.evidence import Evidence

_THUMBNAIL_HEIGHT = 96
_SUGGESTIONS_LATER = 2


@dataclass
class Conversation:
    media: Path | None = None
    name: str = ""
    suggestions: tuple[str, ...] = ()
    # Zero for a picture.
    duration: float = 0.0
    # The setting that the clip was opened with, and which its times depend on.
    source_fps: float | None = None
    start: float = 0.0
    end: float | None = None
    # A warning, if the sampled frames are so far apart that events may be missed.
    gaps: str = ""
    turns: list[Turn] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def busy(self) -> bool:
        return bool(self.turns) and self.turns[-1].running

    def history(self) -> tuple[Exchange, ...]:
        return tuple(turn.exchange for turn in self.turns)

    def timeline(self) -> dict[str, Any]:
        """It shows the latest turn that has any events."""
        moments, scanned = [], None
        for turn in reversed(self.turns):
            # A reply that is still being written is not parsed yet.
            evidence = Evidence(tuple(turn.found)) if turn.running else turn.evidence()
            if evidence.moments or turn.scanned_until is not None:
                moments = evidence.as_dict(turn.span)["events"]
                scanned = turn.scanned_until and [turn.request.start, turn.scanned_until]
                break
        return {
            "clip": self.name,
            "duration": self.duration,
            "start": self.start,
            "end": self.end,
            "moments": moments,
            "scanned": scanned,
            "gaps": "" if self.busy else self.gaps,
        }

    def view(self, hint: str = "") -> dict[str, Any]:
        asked = {turn.request.question for turn in self.turns}
        suggestions = [question for question in self.suggestions if question not in asked]
        return {
            "hasMedia": self.media is not None,
            "busy": self.busy,
            "turns": [turn.view() for turn in self.turns],
            "suggestions": suggestions[:_SUGGESTIONS_LATER] if self.turns else suggestions,
            "hint": hint,
        }


def strip_view(clip: Clip) -> dict[str, Any]:
    height, width = clip.frames[0].shape[:2]
    seen = "this picture" if clip.is_picture else count_of(len(clip.frames), "frame")
    return {
        "caption": f"The model sees {seen}",
        "detail": f"{width}×{height}"
        + ("" if clip.is_picture else f" · {clip.duration:.1f} s clip"),
        "warnings": list(clip.warnings),
        "frames": [
            {
                "src": picture_uri(thumbnail_jpeg(frame, _THUMBNAIL_HEIGHT)),
                "time": None if clip.is_picture else seconds,
            }
            for frame, seconds in zip(clip.frames, clip.times, strict=True)
        ],
    }
