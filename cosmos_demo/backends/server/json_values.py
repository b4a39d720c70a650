"""Read a server's JSON, which may have any shape."""

from typing import Any


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects_in(parent: Any, key: str) -> list[dict[str, Any]]:
    items = as_object(parent).get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def positive(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
