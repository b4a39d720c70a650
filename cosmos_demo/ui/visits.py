"""What the server remembers about each open page, and the stop flags of its work."""

import hashlib
import os
import shutil
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.run import PageStop
from cosmos_demo.ui.uploads import Uploads

# Folders of the run's scratch folder. Any other there holds an upload.
VISITS, PUBLIC, RESULTS = "visits", "public", "results"
# Set by static/visitor.js.
_COOKIE, _SHORTEST_SECRET = "cosmos_demo_visitor", 32
# A page that lost its connection, as a sleeping laptop's does, may come back.
_SECONDS_KEPT_AFTER_LEAVING = 3600
_MOST_KEPT_AFTER_LEAVING = 64
_MOST_LINKED = 8

State = TypeVar("State")


def browser_secret(cookies: Mapping[str, str]) -> str | None:
    """None for a program, or a browser that refuses cookies."""
    secret = str(cookies.get(_COOKIE, ""))
    return secret if len(secret) >= _SHORTEST_SECRET else None


class Visit:
    def __init__(self, folder: Path, owner: str | None = None) -> None:
        self.folder = folder
        self.owner = owner
        self.seen_at = time.monotonic()
        self.has_left = False
        self._states: dict[object, Any] = {}
        self._stops: dict[str, PageStop] = {}
        self._calls: set[str] = set()
        self._linked: dict[str, deque[Path]] = defaultdict(deque)

    @property
    def is_over(self) -> bool:
        """A program has no page to leave, so its visit is over whenever its calls are."""
        return not self._calls and (self.has_left or not self._states)

    def state(self, kind: Callable[[], State]) -> State:
        """This visit's one instance of `kind`."""
        return self._states.setdefault(kind, kind())

    def servable(self, path: Path, purpose: str = "") -> Path:
        """A visitor is served only what is in their own folder, so other files are linked into it.

        Only the last few for each `purpose` stay there.
        """
        if path.is_relative_to(self.folder):
            return path
        linked, recent = _link_into(path, self.folder, purpose), self._linked[purpose]
        with suppress(ValueError):
            recent.remove(linked)
        recent.append(linked)
        if len(recent) > _MOST_LINKED:
            shutil.rmtree(recent.popleft().parent, ignore_errors=True)
        return linked

    def begin(self, activity: str) -> threading.Event:
        """A stop flag for `activity`, ending the one before it."""
        self.stop(activity)
        flag = self._stops[activity] = PageStop()
        return flag

    @contextmanager
    def call(self) -> Iterator[threading.Event]:
        """A stop flag for one of the calls that an API client may make side by side."""
        self._calls.add(activity := uuid.uuid4().hex)
        try:
            yield self.begin(activity)
        finally:
            self._stops.pop(activity).cancel_downloads()
            self.seen_at = time.monotonic()
            self._calls.remove(activity)

    def stop(self, *activities: str) -> None:
        """Stop the named activities, or with no names, all of them."""
        for activity, flag in self._stops.copy().items():
            if not activities or activity in activities:
                flag.cancel_downloads()

    def leave(self) -> None:
        for flag in self._stops.copy().values():
            flag.set()
        self.has_left, self.seen_at = True, time.monotonic()


class Visits:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch.resolve()
        self.uploads = Uploads(self.scratch)
        self._lock = threading.Lock()
        self._visits: dict[str | None, Visit] = {}

    def of(self, request: gr.Request) -> Visit:
        with self._lock:
            if request.session_hash not in self._visits:
                self._forget_old()
                owner = browser_secret(dict(request.cookies))
                folder = self.scratch / VISITS / uuid.uuid4().hex
                self._visits[request.session_hash] = Visit(folder, owner)
            visit = self._visits[request.session_hash]
            visit.has_left, visit.seen_at = False, time.monotonic()
            return visit

    def leave(self, request: gr.Request) -> None:
        if visit := self._visits.get(request.session_hash):
            visit.leave()

    def forget(self, request: gr.Request) -> None:
        with self._lock:
            self._forget(request.session_hash)

    def stop_all(self) -> None:
        for visit in self._visits.copy().values():
            visit.stop()

    def public(self, path: Path) -> Path:
        """Make one of the app's own files available to every visitor."""
        return _link_into(path, self.scratch / PUBLIC, "")

    def may_fetch(self, path: Path, secret: str | None) -> bool:
        """A program's results have no owner: their addresses cannot be guessed."""
        path = Path(os.path.normpath(path))
        return path.is_relative_to(self.scratch / PUBLIC) or any(
            path.is_relative_to(visit.folder) and visit.owner in (None, secret)
            for visit in self._visits.copy().values()
        )

    def take_upload(self, name: object, visit: Visit, purpose: str) -> Path:
        """The visit's own link to an upload, which outlasts the upload itself."""
        with self.uploads.using(name) as path:
            return visit.servable(path, purpose)

    def _forget_old(self) -> None:
        over = [(v.seen_at, key or "", key) for key, v in self._visits.items() if v.is_over]
        oldest = time.monotonic() - _SECONDS_KEPT_AFTER_LEAVING
        for number, (seen_at, _, session) in enumerate(sorted(over, reverse=True)):
            if seen_at < oldest or number >= _MOST_KEPT_AFTER_LEAVING:
                self._forget(session)

    def _forget(self, session: str | None) -> None:
        if visit := self._visits.pop(session, None):
            visit.stop()
            shutil.rmtree(visit.folder, ignore_errors=True)


def _link_into(path: Path, folder: Path, purpose: str) -> Path:
    name = hashlib.sha256(purpose.encode() + os.fsencode(path)).hexdigest()[:16]
    linked = folder / name / path.name
    try:
        linked.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            linked.hardlink_to(path)
        return linked if linked.exists() else shutil.copyfile(path, linked)
    except OSError as error:
        problem = f"{path.name} cannot be shown: {error.strerror}."
        raise UserError(problem, "Check that the disk has room.") from error
