"""Draw a scene's frames, with smooth edges and soft shadows."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from cosmos_demo.evaluation.quiz.room import FLOOR_Y, near_half_of_wall, room
from cosmos_demo.evaluation.quiz.scene import (
    COLOURS,
    HEIGHT,
    LEDGE_HEIGHT,
    LEDGE_X,
    RADIUS,
    TIMES,
    WIDTH,
    Scene,
)

# The rows and columns that it covers, the share of each pixel that it takes, and its colours.
Patch = tuple[tuple[slice, slice], np.ndarray, np.ndarray]


def draw_frames(scene: Scene) -> Iterator[np.ndarray]:
    for index in range(len(TIMES)):
        frame = room(scene.furniture).copy()
        shadows, bodies = [], []
        for thing in scene.things:
            if place := thing.places[index]:
                x, gap = place
                ground = LEDGE_HEIGHT if scene.furniture == "ledge" and x <= LEDGE_X else 0
                shadows.append(_shadow(x, FLOOR_Y - ground, gap - ground))
                bodies.append(_body(thing.colour, thing.shape, x, FLOOR_Y - gap - RADIUS))
        for window, cover, colours in shadows + bodies:
            if scene.furniture == "wall":
                cover = cover * (1 - near_half_of_wall()[window])
            under = frame[window]
            frame[window] = (under + (colours - under) * cover[..., None]).round()
        yield np.ascontiguousarray(frame[:, ::-1]) if scene.is_mirrored else frame


@lru_cache(maxsize=8)
def _shadow(x: float, y: float, gap: float) -> Patch:
    """Wider and fainter the further its thing is from the ground."""
    spread = 1 + gap / 200
    window, across, down = _around(x, y, 2.4 * RADIUS * spread, 14 * spread)
    falloff = (across / (RADIUS * spread)) ** 2 + (down / (5.5 * spread)) ** 2
    return window, 0.5 / spread**2 * np.exp(-falloff), np.zeros(3, np.float32)


@lru_cache(maxsize=8)
def _body(colour: str, shape: str, x: float, y: float) -> Patch:
    window, across, down = _around(x, y, RADIUS + 2, RADIUS + 2)
    outside, light = _outline_and_light(shape, across / RADIUS, down / RADIUS)
    lit = np.array(COLOURS[colour], np.float32) * (0.68 + 0.36 * light[..., None])
    gleam = 70 * light[..., None] ** 12
    return window, np.clip(0.5 - outside * RADIUS, 0, 1), np.minimum(lit + gleam, 255)


def _outline_and_light(shape: str, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance outside a shape of radius 1, and how well lit each point is, from 0 to 1."""
    if shape == "block":
        outside = np.hypot(np.maximum(abs(x) - 0.85, 0), np.maximum(abs(y) - 0.85, 0)) - 0.15
        light = 0.62 - 0.1 * x - 0.18 * y
    elif shape == "cone":
        outside = np.maximum((2 * abs(x) - y - 1) / np.sqrt(5), y - 1)
        light = 0.92 - 0.45 * (2 * x / np.maximum(y + 1, 0.1) + 0.35) ** 2
    elif shape == "ring":
        from_middle = np.hypot(x, y) - 0.74
        outside = abs(from_middle) - 0.26
        light = 0.85 - 0.1 * y - 7 * from_middle**2
    else:
        outside = np.hypot(x, y) - 1
        light = 1 - 0.5 * ((x + 0.35) ** 2 + (y + 0.4) ** 2)
    return outside, np.clip(light, 0, 1)


def _around(
    x: float, y: float, reach_x: float, reach_y: float
) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
    """The pixels near a point, and how far across and down from it their middles are."""
    rows = slice(max(0, int(y - reach_y)), min(HEIGHT, int(y + reach_y) + 1))
    columns = slice(max(0, int(x - reach_x)), min(WIDTH, int(x + reach_x) + 1))
    down, across = np.mgrid[rows, columns].astype(np.float32) + 0.5
    return (rows, columns), across - x, down - y
