"""Boxes and points, as fractions of the picture from its top left."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cosmos_demo.answers.lenient_json import containers
from cosmos_demo.answers.limits import MAX_RESULTS, first_distinct
from cosmos_demo.answers.records import as_number, records, text_of

_SCALE = 1000
_THINNEST = 0.9 / _SCALE
_BOX_KEYS = ("bbox2d", "box2d", "bbox", "box", "boundingbox", "bboxes", "boxes", "location")
_BOX_AXES = (
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
)
_LABEL_KEYS = ("label", "name", "category", "object", "caption", "description", "note")
_POINT_KEYS = ("point2d", "point", "points", "trajectory", "location")
_POINT_AXES = (("x", "y"),)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float
    label: str


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Box3d:
    """Nine values, as written. Their order and units are those that the model was trained on."""

    values: tuple[float, ...]
    label: str


def parse_boxes_3d(text: str) -> list[Box3d]:
    """The first `MAX_RESULTS` distinct `bbox_3d` boxes. They cannot be drawn without a camera."""
    return first_distinct(
        Box3d(tuple(numbers), text_of(record, *_LABEL_KEYS))
        for record in records(text)
        if (numbers := _numbers(record.get("bbox3d"), 9))
    )


def parse_boxes(text: str) -> list[Box]:
    """The first `MAX_RESULTS` distinct boxes that cover some of the picture."""
    return first_distinct(
        Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2), label)
        for (x1, y1, x2, y2), label in _labelled(text, _BOX_KEYS, _BOX_AXES)
        if min(abs(x2 - x1), abs(y2 - y1)) >= _THINNEST
    )


def parse_points(text: str) -> list[Point]:
    """The first `MAX_RESULTS` points in the order given, since a path may come back to one."""
    found = _labelled(text, _POINT_KEYS, _POINT_AXES)
    return [Point(x, y, label) for (x, y), label in found[:MAX_RESULTS]]


def _labelled(
    text: str, keys: tuple[str, ...], axes: tuple[tuple[str, ...], ...]
) -> list[tuple[list[float], str]]:
    count = len(axes[0])
    found = []
    objects = list(records(text))
    for record in objects:
        label = text_of(record, *_LABEL_KEYS)
        values = [record.get(key) for key in keys]
        values += [[record.get(axis) for axis in names] for names in axes]
        found += [(each, label) for value in values for each in _coordinates(value, count)]
    if objects:
        return found
    # Among objects, a list under some other key could be anything.
    bare = (_fractions(value, count) for value in containers(text))
    return [(each, "") for each in bare if each]


def _coordinates(value: object, count: int) -> Iterator[list[float]]:
    """The one set of `count` coordinates that `value` is, or each that it lists."""
    if isinstance(value, str):
        value = re.findall(r"[^\s,\[\]()]+", value)
    if isinstance(value, list):
        is_two_corners = len(value) == 2 and all(_fractions(corner, 2) for corner in value)
        whole = [*value[0], *value[1]] if is_two_corners else value
        yield from filter(None, (_fractions(each, count) for each in (whole, *value)))


def _fractions(value: object, count: int) -> list[float] | None:
    numbers = _numbers(value, count)
    return numbers and [min(1.0, max(0.0, number / _SCALE)) for number in numbers]


def _numbers(value: object, count: int) -> list[float] | None:
    if not isinstance(value, list) or len(value) != count:
        return None
    numbers = [number for number in map(as_number, value) if number is not None]
    return numbers if len(numbers) == count else None
