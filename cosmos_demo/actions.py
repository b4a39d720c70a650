"""The geometry of action rows that move a camera: x is right, y is down and z is ahead."""

import numpy as np
from numpy.typing import ArrayLike

from cosmos_demo.catalog.actions import Domain

_STRAY = 0.25


def steering_rows(forward: ArrayLike, turn: ArrayLike, domain: Domain) -> np.ndarray:
    """A row for each frame, from the metres driven in it and the radians turned to the right."""
    assert domain.units_a_metre
    metres, angles = np.broadcast_arrays(np.atleast_1d(forward), np.atleast_1d(turn))
    length, rows = metres * domain.units_a_metre, np.zeros((len(angles), 9), np.float32)
    # On an arc, the step points half-way between the two headings.
    rows[:, 0], rows[:, 2] = length * np.sin(angles / 2), length * np.cos(angles / 2)
    rows[:, 3], rows[:, 5], rows[:, 7] = np.cos(angles), -np.sin(angles), 1
    return rows


def top_view(rows: ArrayLike, domain: Domain) -> np.ndarray:
    """Where the camera is in each frame: how far to the right of its start, and how far ahead."""
    assert domain.units_a_metre
    heading, places = np.eye(3), [np.zeros(3)]
    for row in np.asarray(rows, float):
        places.append(places[-1] + heading @ row[:3] / domain.units_a_metre)
        heading = heading @ _nearest_rotation(row[3:6], row[6:9])
    return np.array(places)[:, ::2]


def first_without_a_rotation(rows: np.ndarray) -> int | None:
    """The first row whose two columns are far from those of any rotation matrix."""
    columns = rows[:, 3:9].reshape(-1, 2, 3).astype(float)
    error = np.abs(columns @ columns.transpose(0, 2, 1) - np.eye(2)).max(axis=(1, 2))
    return next((int(number) for number in np.flatnonzero(error > _STRAY)), None)


def _nearest_rotation(right: np.ndarray, down: np.ndarray) -> np.ndarray:
    """A model's columns are only roughly at right angles, and the error would grow along a path."""
    left, _, other = np.linalg.svd(np.column_stack([right, down, np.cross(right, down)]))
    left[:, 2] *= np.sign(np.linalg.det(left @ other))
    rotation: np.ndarray = left @ other
    return rotation
