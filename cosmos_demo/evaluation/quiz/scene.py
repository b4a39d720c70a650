"""A clip as data: things in a room, and where each is in every frame. Lengths are in pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

WIDTH, HEIGHT = 448, 256
FPS = 16
DURATION = 4.0
TIMES = tuple(index / FPS for index in range(round(DURATION * FPS)))

RADIUS = 22
SHAPES = ("ball", "block", "cone", "ring")
COLOURS = {
    "red": (222, 48, 44),
    "yellow": (246, 204, 30),
    "green": (44, 168, 72),
    "blue": (40, 104, 226),
    "purple": (156, 62, 204),
}

# Where a ball that comes from the right meets the wall.
WALL_X = 220
# The ledge runs from the left of the picture to this edge.
LEDGE_X, LEDGE_HEIGHT = 160, 110

# The x of a thing's middle, and the gap between it and the floor.
Place = tuple[float, float]
Motion = Callable[[float], Place | None]
Furniture = Literal["wall", "ledge"]


@dataclass(frozen=True)
class Thing:
    colour: str
    shape: str
    # One for each frame, and None where the thing is not there.
    places: tuple[Place | None, ...]

    @property
    def name(self) -> str:
        return f"{self.colour} {self.shape}"


@dataclass(frozen=True)
class Scene:
    things: tuple[Thing, ...]
    furniture: Furniture | None = None
    is_mirrored: bool = False


def follow(colour: str, shape: str, motion: Motion) -> Thing:
    return Thing(colour, shape, tuple(map(motion, TIMES)))


def still(place: Place) -> Motion:
    return lambda time: place


def glide(start: Place, end: Place) -> Motion:
    def place(time: float) -> Place:
        share = time / DURATION
        return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share

    return place


def switch(before: Motion | None, moment: float, after: Motion | None) -> Motion:
    """One motion and then another. None stands for not being there."""

    def place(time: float) -> Place | None:
        motion = before if time < moment else after
        return motion(time) if motion else None

    return place
