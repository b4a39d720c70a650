"""The backdrop: a grey room, so that only the things in it have colour."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from cosmos_demo.evaluation.quiz.scene import (
    HEIGHT,
    LEDGE_HEIGHT,
    LEDGE_X,
    WALL_X,
    WIDTH,
    Furniture,
)

# Things stand on this row, halfway into the room.
FLOOR_Y = 220
_HORIZON = 186
# Furniture is seen from its right: each row nearer to the viewer shifts it this far left.
_SLANT = 0.7
_WALL_THICKNESS, _WALL_HEIGHT, _BRICK_HEIGHT = 16, 140, 14
_OVERSAMPLING = 3

Corner = tuple[float, float]


@cache
def room(furniture: Furniture | None) -> np.ndarray:
    rows = np.arange(HEIGHT)
    shades = np.interp(rows, (0, _HORIZON - 1, _HORIZON, HEIGHT), (243, 226, 190, 212))
    vignette = 1 - 0.05 * np.linspace(-1, 1, WIDTH) ** 2
    pixels = shades[:, None, None] * vignette[:, None] * (1.0, 0.99, 0.975)
    picture = Image.fromarray(pixels.round().astype(np.uint8))
    if furniture:
        layer = _furniture(furniture)
        shadow = layer.getchannel("A").filter(ImageFilter.GaussianBlur(7))
        picture.paste((0, 0, 0), (3, 2), shadow.point(lambda alpha: alpha // 4))
        picture.paste(layer, mask=layer)
    return np.asarray(picture)


@cache
def near_half_of_wall() -> np.ndarray:
    """How much of each pixel hides a ball that has gone past the wall's face, from 0 to 1."""
    cover = np.asarray(_furniture("wall").getchannel("A"), np.float32) / 255
    cover[:, WALL_X:] = 0
    return cover


def _furniture(furniture: Furniture) -> Image.Image:
    layer = Image.new("RGBA", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
    pen = ImageDraw.Draw(layer)
    if furniture == "ledge":
        _slab(pen, -WIDTH, LEDGE_X, LEDGE_HEIGHT, depth=14)
        return layer.reduce(_OVERSAMPLING)
    # From the back of the room to the front, so that there is no way round it.
    depth = FLOOR_Y - _HORIZON
    _slab(pen, WALL_X - _WALL_THICKNESS, WALL_X, _WALL_HEIGHT, depth)
    for course, up in enumerate(range(0, _WALL_HEIGHT, _BRICK_HEIGHT)):
        joints = [[_corner(WALL_X, up, -depth), _corner(WALL_X, up, depth)]]
        for near in range(-depth + 11 * (1 + course % 2), depth - 1, 22):
            joints.append([_corner(WALL_X, up, near), _corner(WALL_X, up + _BRICK_HEIGHT, near)])
        for joint in joints:
            pen.line(joint, fill=(168, 165, 162), width=_OVERSAMPLING)
    return layer.reduce(_OVERSAMPLING)


def _slab(pen: ImageDraw.ImageDraw, left: float, right: float, top: float, depth: float) -> None:
    side = [(right, 0, depth), (right, 0, -depth), (right, top, -depth), (right, top, depth)]
    lid = [(left, top, depth), (left, top, -depth), (right, top, -depth), (right, top, depth)]
    front = [(left, 0, depth), (right, 0, depth), (right, top, depth), (left, top, depth)]
    for face, grey in ((side, 112), (lid, 176), (front, 142)):
        pen.polygon([_corner(*corner) for corner in face], fill=(grey, grey - 3, grey - 5))


def _corner(x: float, up: float, near: float) -> Corner:
    return (x - near * _SLANT) * _OVERSAMPLING, (FLOOR_Y + near - up) * _OVERSAMPLING
