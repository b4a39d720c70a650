"""Send a polling page only what has changed. `static/feed.js` is the other end."""

import os
import threading
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from cosmos_demo.workflows.checks import well_formed

View = dict[str, Any]
# A number that changes whenever the view does, or None to look every time, and the view's maker.
Part = tuple[int | None, Callable[[], View]]


class Feed:
    """Remembers what one page was sent.

    Each reply has a token, which the page sends back. A page that missed a reply has the wrong one,
    and is sent everything again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._token = ""
        self._sent: dict[str, tuple[int | None, View]] = {}

    def changes(self, token: object, parts: Mapping[str, Part]) -> View:
        with self._lock:
            # Also when a part has gone, which only happens as the page turns to something else.
            is_whole = token != self._token or not self._sent.keys() <= parts.keys()
            if is_whole:
                self._sent = {}
            changes = {}
            for name, (revision, make_view) in parts.items():
                sent_revision, sent = self._sent.get(name, (None, {}))
                if revision is None or revision != sent_revision:
                    self._sent[name] = revision, (view := make_view())
                    changes[name] = {
                        key: _patch(sent.get(key), value)
                        for key, value in view.items()
                        if key not in sent or sent[key] != value
                    }
            self._token = uuid.uuid4().hex[:8]
            changed = {name: patches for name, patches in changes.items() if patches}
            return {"token": self._token, "whole": is_whole, "changes": changed}


def _patch(old: Any, new: Any) -> list[Any]:
    """[value], or for a text or a list [its new end, how much of its start to keep]."""
    if isinstance(new, str):
        new = well_formed(new)
        if isinstance(old, str) and (same := os.path.commonprefix([old, new])):  # noqa: RUF071
            # JavaScript counts a text in UTF-16 units.
            return [new[len(same) :], len(same.encode("utf-16-le")) // 2]
    elif isinstance(new, list) and isinstance(old, list) and old and new[: len(old)] == old:
        return [new[len(old) :], len(old)]
    return [new]
