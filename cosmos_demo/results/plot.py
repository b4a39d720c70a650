"""Draw a result's actions: a camera's path from above, or else a line for each axis."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cosmos_demo.actions import top_view
from cosmos_demo.catalog.actions import Domain

_PAPER, _GRID, _INK, _FAINT = "#ffffff", "#e3e6ea", "#1c2024", "#60676f"
_EARLY, _LATE = np.array([37, 99, 235]), np.array([234, 88, 12])
# Pillow does not smooth lines, so everything is drawn this much larger and then reduced.
_DETAIL = 2
_SIDE, _MARGIN, _HEADING = 520, 52, 64
_PANEL_WIDTH, _PANEL_HEIGHT = 240, 100


class _Sheet:
    def __init__(self, width: int, height: int, title: str, subtitle: str) -> None:
        self._image = Image.new("RGB", (width * _DETAIL, height * _DETAIL), _PAPER)
        self._draw = ImageDraw.Draw(self._image)
        self.text(16, 22, title, "lm", 17, _INK)
        self.text(16, 44, subtitle, "lm")

    def text(
        self, x: float, y: float, text: str, anchor: str, size: int = 13, colour: str = _FAINT
    ) -> None:
        font = ImageFont.load_default(size * _DETAIL)
        self._draw.text((x * _DETAIL, y * _DETAIL), text, colour, font, anchor)

    def rule(self, *ends: float) -> None:
        self._draw.line([end * _DETAIL for end in ends], _GRID, _DETAIL)

    def trace(self, points: np.ndarray, width: int) -> None:
        """From blue at its start to orange at its end."""
        scaled, shares = points * _DETAIL, np.linspace(0, 1, len(points))
        for number, (share, point) in enumerate(zip(shares, scaled, strict=True)):
            colour = tuple(map(int, _EARLY + share * (_LATE - _EARLY)))
            self._draw.line([*scaled[max(0, number - 1)], *point], colour, width * _DETAIL)
            self._draw.circle(
                tuple(point), width * _DETAIL * (1.5 if share in (0, 1) else 0.4), colour
            )

    def pixels(self) -> np.ndarray:
        return np.array(self._image.reduce(_DETAIL))


def plot_actions(rows: np.ndarray, domain: Domain, fps: float, title: str) -> np.ndarray:
    """As an RGB picture."""
    subtitle = f"In {domain.unit}, from 0 s (blue) to {len(rows) / fps:.1f} s (orange)"
    if domain.units_a_metre:
        return _path(top_view(rows, domain), f"{title}, from above", subtitle)
    return _lines(rows, domain.axes, title, subtitle)


def _path(places: np.ndarray, title: str, subtitle: str) -> np.ndarray:
    """Both directions have one scale, so a bend has its true shape."""
    sheet = _Sheet(_SIDE + _MARGIN + 24, _SIDE + _HEADING + _MARGIN, title, subtitle)
    middle = (places.max(axis=0) + places.min(axis=0)) / 2
    span = 1.15 * max(float(np.ptp(places, axis=0).max()), 0.1)
    left, bottom = middle - span / 2
    step = _round_step(span / 8)

    def marks(low: float) -> list[tuple[str, float]]:
        numbers = range(math.ceil(low / step), math.floor((low + span) / step) + 1)
        return [(f"{each * step:g}", (each * step - low) / span * _SIDE) for each in numbers]

    floor = _HEADING + _SIDE
    for label, offset in marks(left):
        sheet.rule(_MARGIN + offset, _HEADING, _MARGIN + offset, floor)
        sheet.text(_MARGIN + offset, floor + 12, label, "mm")
    for label, offset in marks(bottom):
        sheet.rule(_MARGIN, floor - offset, _MARGIN + _SIDE, floor - offset)
        sheet.text(_MARGIN - 6, floor - offset, label, "rm")
    sheet.text(_MARGIN + _SIDE / 2, floor + 34, "Right of the start. Ahead is up.", "mm")
    sheet.trace((places - (left, bottom)) / span * (_SIDE, -_SIDE) + (_MARGIN, floor), 4)
    return sheet.pixels()


def _lines(rows: np.ndarray, axes: tuple[str, ...], title: str, subtitle: str) -> np.ndarray:
    """Each axis has its own scale, which is written above it."""
    columns = 3 if len(axes) <= 12 else 5
    height = _HEADING + math.ceil(len(axes) / columns) * _PANEL_HEIGHT
    sheet = _Sheet(columns * _PANEL_WIDTH + 16, height, title, subtitle)
    width, tall = _PANEL_WIDTH - 24, _PANEL_HEIGHT - 42
    for number, (name, values) in enumerate(zip(axes, rows.astype(float).T, strict=True)):
        left = 16 + number % columns * _PANEL_WIDTH
        top = _HEADING + number // columns * _PANEL_HEIGHT + 24
        low, high = values.min(), values.max()
        sheet.text(left, top - 12, name, "lm", colour=_INK)
        sheet.text(left + width, top - 12, f"{low:.3g} to {high:.3g}", "rm")
        for y in (top, top + tall):
            sheet.rule(left, y, left + width, y)
        shares = (high - values) / (high - low) if high > low else np.full(len(values), 0.5)
        across = np.linspace(left, left + width, len(values))
        sheet.trace(np.column_stack([across, top + shares * tall]), 2)
    return sheet.pixels()


def _round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)
