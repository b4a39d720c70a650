"""Canny's edge detector, with the same pixels as OpenCV's, on which Cosmos3 was trained."""

import numpy as np

# NVIDIA's lower and upper threshold for each level.
THRESHOLDS = {
    "very_low": (20, 50),
    "low": (50, 100),
    "medium": (100, 200),
    "high": (200, 300),
    "very_high": (300, 400),
}
# tan 22.5°, in the fixed point that OpenCV compares directions in.
_ONE, _TANGENT = 2**15, 13573


def edge_control(frame: np.ndarray, level: str) -> np.ndarray:
    """White lines on black, in RGB."""
    low, high = THRESHOLDS[level]
    across, down = _strongest_gradient(frame)
    strength = np.abs(across) + np.abs(down)
    candidates = _is_ridge(strength, across, down) & (strength > low)
    lines = _joined_to(candidates & (strength > high), candidates)
    return np.repeat(lines[..., None], 3, axis=2) * np.uint8(255)


def _strongest_gradient(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sobel's, of whichever colour changes most at each pixel."""
    padded = np.pad(frame.transpose(2, 0, 1), ((0, 0), (1, 1), (1, 1)), "edge").astype(np.int16)
    columns = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    rows = padded[:, :, :-2] + 2 * padded[:, :, 1:-1] + padded[:, :, 2:]
    across, down = columns[:, :, 2:] - columns[:, :, :-2], rows[:, 2:] - rows[:, :-2]
    colour = (np.abs(across) + np.abs(down)).argmax(axis=0)
    return np.choose(colour, across).astype(np.int32), np.choose(colour, down).astype(np.int32)


def _is_ridge(strength: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Whether a pixel is stronger than its two neighbours along its gradient."""
    (height, width), padded = strength.shape, np.pad(strength, 1)

    def beside(rows: int, columns: int) -> np.ndarray:
        return padded[1 + rows : 1 + rows + height, 1 + columns : 1 + columns + width]

    run, rise = np.abs(across), np.abs(down) * _ONE
    # Of two equal neighbours in a row or a column, the first wins.
    peaks = {
        "level": (strength > beside(0, -1)) & (strength >= beside(0, 1)),
        "upright": (strength > beside(-1, 0)) & (strength >= beside(1, 0)),
        "rising": (strength > beside(-1, 1)) & (strength > beside(1, -1)),
        "falling": (strength > beside(-1, -1)) & (strength > beside(1, 1)),
    }
    directions = [rise < run * _TANGENT, rise > run * (_TANGENT + 2 * _ONE), (across ^ down) < 0]
    *others, falling = peaks.values()
    return np.select(directions, others, falling)


def _joined_to(strong: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The candidates from which a chain of others leads to a strong one."""
    unreached = np.pad(candidates & ~strong, 1)
    width = unreached.shape[1]
    around = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()
    flat, front = unreached.reshape(-1), np.flatnonzero(np.pad(strong, 1))
    while front.size:
        neighbours = (front[:, None] + around).ravel()
        front = np.unique(neighbours[flat[neighbours]])
        flat[front] = False
    reached: np.ndarray = candidates & ~flat.reshape(unreached.shape)[1:-1, 1:-1]
    return reached
