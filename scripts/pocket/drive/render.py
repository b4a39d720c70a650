"""Draws Pocket Drive's world, for training and for its start pictures."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from scripts.pocket.drive.world import HEIGHT, ROAD_PERIOD, SCENES, WIDTH

# Everything is drawn this many times larger and then shrunk, which smooths the edges.
ZOOM = 3
PANORAMA = 960
HORIZON = 84
# Ground that is z metres away lies FOCUS * EYE_HEIGHT / z pixels below the horizon.
FOCUS, EYE_HEIGHT = 160, 2.6
NEAREST, FARTHEST = 3.5, 44.0
SKYLINE = HORIZON + FOCUS * EYE_HEIGHT / FARTHEST
HALF_ROAD, STRIPE = 2.9, ROAD_PERIOD / 4
# Place in the panorama, then height and half the width, in pixels.
MOUNTAINS = (
    (30, 50, 85), (135, 66, 95), (290, 42, 80), (420, 62, 100), (510, 46, 70),
    (650, 68, 105), (790, 44, 85), (890, 60, 90),
)  # fmt: skip
CLOUDS = ((60, 24, 24), (350, 26, 30), (560, 20, 26), (750, 28, 28), (940, 16, 20))
SUN = (228, 34, 16)


class Palette(NamedTuple):
    zenith: str
    haze: str
    sun: str
    cloud: str
    rock: str
    snow: str
    hill: str
    grass: str
    road: str
    paint: str
    tree: str
    trunk: str


PALETTES = dict(zip(SCENES, (
    Palette("#3f97e8", "#cdeaf8", "#ffe680", "#ffffff", "#7592c0", "#f4f8ff",
            "#4f9a6c", "#7cc254", "#5a5f6c", "#f6f3e6", "#24784a", "#6b4630"),
    Palette("#6a4a9e", "#ffb56b", "#fff0b8", "#ffb0a0", "#8a5088", "#f8c0b0",
            "#a85860", "#dd9a58", "#574558", "#ffe6c0", "#4d5a42", "#4a2c30"),
    Palette("#0c1438", "#3c5596", "#f4f4dc", "#54669e", "#24326a", "#b4c4ec",
            "#5f78b4", "#a4b8e2", "#2c3352", "#f4e8a8", "#1a4a5a", "#22203a"),
), strict=True))  # fmt: skip

Colour = tuple[int, ...]


class Pen:
    """Draws in the finished picture's pixels."""

    def __init__(self, picture: Image.Image) -> None:
        self._draw = ImageDraw.Draw(picture)

    def polygon(self, colour: Colour | str, *points: tuple[float, float]) -> None:
        self._draw.polygon([(x * ZOOM, y * ZOOM) for x, y in points], colour)

    def box(self, colour: Colour | str, *edges: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle([round(edge * ZOOM) for edge in edges], radius * ZOOM, colour)

    def oval(self, colour: Colour | str, x: float, y: float, across: float, down: float) -> None:
        edges = (x - across, y - down, x + across, y + down)
        self._draw.ellipse([edge * ZOOM for edge in edges], colour)


def draw(scene: int, heading: float, distance: float, bend: float) -> Image.Image:
    palette = PALETTES[SCENES[scene]]
    left = round(heading / math.tau % 1 * PANORAMA * ZOOM)
    picture = _backdrop(palette).crop((left, 0, left + WIDTH * ZOOM, HEIGHT * ZOOM))
    pen = Pen(picture)
    _road(pen, palette, distance, bend)
    _trees(pen, palette, distance, bend)
    _car(pen, palette, bend)
    return picture.reduce(ZOOM)


@cache
def _backdrop(palette: Palette) -> Image.Image:
    """The panorama, and then its beginning again."""
    width = PANORAMA + WIDTH
    picture = Image.new("RGB", (width * ZOOM, HEIGHT * ZOOM))
    pen = Pen(picture)
    for y in range(HORIZON + 10):
        pen.box(_mix(palette.zenith, palette.haze, min(y / 76, 1)), 0, y, width, y + 1)
    for lap in (-PANORAMA, 0, PANORAMA):
        pen.oval(palette.sun, SUN[0] + lap, SUN[1], SUN[2], SUN[2])
        for x, y, size in CLOUDS:
            pen.oval(palette.cloud, x + lap, y, size, size / 4)
            pen.oval(palette.cloud, x + lap - size / 6, y - size / 5, size / 2, size / 3)
    for lap in (-PANORAMA, 0, PANORAMA):
        for place, height, half in MOUNTAINS:
            x, top = place + lap, SKYLINE - height
            pen.polygon(palette.rock, (x, top), (x + half, SKYLINE), (x - half, SKYLINE))
            shade = _mix(palette.rock, "black", 0.14)
            pen.polygon(shade, (x, top), (x + half, SKYLINE), (x + half / 5, SKYLINE))
            if height > 55:
                cap, foot = half * 0.28, top + height * 0.28
                pen.polygon(palette.snow, (x, top), (x + cap, foot), (x, foot + 4), (x - cap, foot))
    xs = np.arange(width + 1)
    ys = SKYLINE - 9 - 5 * np.sin(xs * math.tau * 4 / PANORAMA)
    pen.polygon(palette.hill, (0, SKYLINE), *zip(xs.tolist(), ys, strict=True), (width, SKYLINE))
    pen.box(palette.grass, 0, SKYLINE, width, HEIGHT)
    return picture


def _project(across: float, z: float, bend: float) -> tuple[float, float]:
    swing = 125 * bend * ((z - NEAREST) / (FARTHEST - NEAREST)) ** 1.1
    return WIDTH / 2 + swing + FOCUS * across / z, HORIZON + FOCUS * EYE_HEIGHT / z


def _road(pen: Pen, palette: Palette, distance: float, bend: float) -> None:
    def strip(colour: Colour | str, left: float, right: float, near: float, far: float) -> None:
        corners = ((left, near), (left, far), (right, far), (right, near))
        pen.polygon(colour, *(_project(*corner, bend) for corner in corners))

    for index in range(int(distance // STRIPE), int((distance + FARTHEST) // STRIPE) + 1):
        near, far = max(index * STRIPE - distance, NEAREST), (index + 1) * STRIPE - distance
        far = min(far, FARTHEST)
        if far <= near:
            continue
        # Stripes fade with distance, where they would flicker.
        strength = index % 2 * min(max((30 - (near + far) / 2) / 16, 0), 1)
        strip(_mix(palette.grass, "black", 0.1 * strength), -60, 60, near, far)
        strip(palette.paint, -HALF_ROAD - 0.25, HALF_ROAD + 0.25, near, far)
        strip(_mix(palette.road, "black", 0.07 * strength), -HALF_ROAD, HALF_ROAD, near, far)
        for lane in (-1.15, 1.15) if strength else ():
            strip(_mix(palette.road, palette.paint, strength), lane - 0.1, lane + 0.1, near, far)


def _trees(pen: Pen, palette: Palette, distance: float, bend: float) -> None:
    gap = ROAD_PERIOD / 2
    for index in range(int((distance + FARTHEST) // gap), int((distance + NEAREST) // gap), -1):
        z = index * gap - distance
        x, y = _project(5.2 if index % 2 else -5.2, z, bend)
        # They grow out of the skyline rather than appear at once.
        metre = FOCUS / z * min((FARTHEST - z) / 12, 1)
        lit, shade = _mix(palette.tree, palette.haze, z / 130), _mix(palette.tree, "black", 0.15)
        pen.box(palette.trunk, x - 0.17 * metre, y - 0.8 * metre, x + 0.17 * metre, y)
        top, foot = (x, y - 3.7 * metre), y - 0.6 * metre
        pen.polygon(lit, top, (x - 1.05 * metre, foot), (x + 1.05 * metre, foot))
        pen.polygon(_mix(shade, lit, z / FARTHEST), top, (x, foot), (x + 1.05 * metre, foot))


def _car(pen: Pen, palette: Palette, bend: float) -> None:
    # Its nose swings into the bend.
    x, nose = WIDTH / 2, WIDTH / 2 + 7 * bend
    pen.oval(_mix(palette.road, "black", 0.4), x, 179, 31, 5)
    pen.box("#b82630", nose - 22, 151, nose + 22, 170, radius=6)
    roof = (x + nose) / 2
    pen.box("#e2383c", roof - 18, 140, roof + 18, 164, radius=7)
    pen.box("#243450", roof - 14, 144, roof + 14, 154, radius=3)
    for side in (-18, 18):
        pen.box("#16161e", x + side - 5, 170, x + side + 5, 182, radius=2)
    pen.box("#e2383c", x - 25, 157, x + 25, 176, radius=5)
    for side in (-17, 17):
        pen.box("#ffe0a0", x + side - 5, 161, x + side + 5, 166, radius=2)


def _mix(first: Colour | str, second: Colour | str, share: float) -> Colour:
    ends = (ImageColor.getrgb(end) if isinstance(end, str) else end for end in (first, second))
    return tuple(round(a + (b - a) * share) for a, b in zip(*ends, strict=True))
