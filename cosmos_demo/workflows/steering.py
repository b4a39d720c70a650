"""Turn an arrow, or a path drawn by finger, into a speed and a turn for each frame."""

import math
from dataclasses import dataclass

import numpy as np

from cosmos_demo.errors import UserError

# For each arrow: its direction of travel, and its turn to the right.
ARROWS = {"ahead": (1, 0), "left": (1, -1), "right": (1, 1), "reverse": (-1, 0)}
# In heights of the picture that the path is drawn on.
_PATH_A_MOVE, _SHORTEST_PATH, _FURTHEST_POINT = 0.4, 0.05, 100
_MOST_POINTS = 4000
# A finger shakes, so a direction is taken over this much of the path on either side.
_SMOOTHING = 0.03
_NOTICEABLE_LAG = math.radians(15)


@dataclass(frozen=True)
class Vehicle:
    """How it moves, in metres and radians a second."""

    speed: float
    reverse_speed: float
    arrow_turn: float
    sharpest_turn: float
    # The frames of one move, and their rate.
    frames: int
    fps: float


@dataclass(frozen=True)
class Move:
    # An arrow's name, or "path".
    name: str
    # For each frame: metres ahead, and radians to the right.
    forward: tuple[float, ...]
    turn: tuple[float, ...]
    # Whether a path bent more sharply than the vehicle can turn.
    is_widened: bool = False


def arrow_move(name: str, vehicle: Vehicle) -> Move:
    if name not in ARROWS:
        raise UserError(f"There is no move called {name[:40]!r}.", f"Use {', '.join(ARROWS)}.")
    direction, side = ARROWS[name]
    turn = side * vehicle.arrow_turn / vehicle.fps
    return Move(name, _steady(direction, vehicle, vehicle.frames), (turn,) * vehicle.frames)


def drawn_move(points: object, vehicle: Vehicle, most_moves: int) -> Move:
    """Follow `points`, each [right, ahead], from the first. Only their shape and length count.

    A longer path takes more moves, up to `most_moves`, and beyond that it is scaled down. One that
    sets off backwards is driven in reverse.
    """
    path = _checked_path(points)
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))])
    if along[-1] < _SHORTEST_PATH:
        raise UserError("That path is too short to follow.", "Draw a longer one.")
    frames = vehicle.frames * min(most_moves, max(1, round(along[-1] / _PATH_A_MOVE)))
    reached = np.linspace(0, along[-1], frames + 1)[1:]
    right, ahead = (
        np.interp(reached + _SMOOTHING, along, axis) - np.interp(reached - _SMOOTHING, along, axis)
        for axis in path.T
    )
    # A line drawn sideways means a turn, even if it dips a little.
    direction = -1 if -ahead[0] > abs(right[0]) else 1
    wanted = np.unwrap(np.arctan2(direction * right, direction * ahead))
    most, headings = vehicle.sharpest_turn / vehicle.fps, [0.0]
    for heading in wanted:
        headings.append(headings[-1] + min(most, max(-most, heading - headings[-1])))
    return Move(
        "path",
        _steady(direction, vehicle, frames),
        tuple(np.diff(headings).tolist()),
        is_widened=bool(np.abs(wanted - headings[1:]).mean() > _NOTICEABLE_LAG),
    )


def _steady(direction: int, vehicle: Vehicle, frames: int) -> tuple[float, ...]:
    speed = vehicle.speed if direction > 0 else -vehicle.reverse_speed
    return (speed / vehicle.fps,) * frames


def _checked_path(points: object) -> np.ndarray:
    try:
        path = np.array(points, float)
    except (TypeError, ValueError, OverflowError):
        path = np.empty(0)
    # NaN fails the last test too.
    if path.ndim != 2 or path.shape[1] != 2 or not (np.abs(path) <= _FURTHEST_POINT).all():
        raise UserError("That is not a path.", "Give a list of points, each [right, ahead].")
    if len(path) > _MOST_POINTS:
        raise UserError(f"A path cannot have {len(path):,} points.", "Draw a shorter one.")
    return path
