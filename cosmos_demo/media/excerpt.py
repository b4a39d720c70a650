"""A part of a video file that is a clip of its own, such as one of a robot's episodes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Excerpt:
    """Its times count from `start`. The frame at `end` belongs to the next one."""

    path: Path
    start: float
    end: float
    fps: float
    # What the view is called, such as its camera's name.
    name: str
