"""What the release gave, and how to compare today's output with it."""

import json
from pathlib import Path

HERE = Path(__file__).parent
STORED = HERE / "stored"


def released(name):
    return json.loads((HERE / f"{name}.json").read_text("utf-8"))


def assert_keeps_keys(name, output):
    """`output` has every key that the release's output called `name` had, with its type."""
    assert not list(lost_keys(released("outputs")[name], output, name))


def lost_keys(old, new, place):
    if old is None:
        return
    if _json_type(old) != _json_type(new):
        yield f"{place} was {old!r}, and is {new!r}"
    elif isinstance(old, dict):
        for key in old:
            if key in new:
                yield from lost_keys(old[key], new[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(old, list) and old:
        yield from lost_keys(old[0], new[0] if new else None, f"{place}[0]")


def _json_type(value):
    return float if type(value) is int else type(value)
