"""What the server remembers about each open page and each visitor, and their work's stop flags."""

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
from typing import Any, Literal, TypeVar

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.run import PageStop
from cosmos_demo.ui.uploads import Uploads

# Folders of the run's scratch folder. Any other there holds an upload.
VISITS, PUBLIC, RESULTS = "visits", "public", "results"
# Set by static/visitor.js. A login takes its place.
VISITOR_COOKIE, _SHORTEST_SECRET = "cosmos_demo_visitor", 32
# A page that lost its connection, as a sleeping laptop's does, may come back.
_SECONDS_KEPT_AFTER_LEAVING = 3600
_MOST_KEPT_AFTER_LEAVING = 64
_MOST_LINKED = 8
# How long a visitor's work goes on with no page open: enough for a reload or a tunnel.
_SECONDS_TO_COME_BACK = 120

State = TypeVar("State")
_Key = tuple[Literal["page", "visitor"], str]


def browser_secret(cookies: Mapping[str, str]) -> str | None:
    """None for a program, or a browser that refuses cookies."""
    secret = str(cookies.get(VISITOR_COOKIE, ""))
    return secret if len(secret) >= _SHORTEST_SECRET else None


def visitor_id(request: gr.Request) -> str:
    """Safe as a folder's name. The same after a reload or a restart, and new with each login.

    Without the cookie, it lasts only as long as the page or the program's connection.
    """
    secret = browser_secret(dict(request.cookies))
    return id_for(secret or f"connection {request.session_hash or uuid.uuid4()}")


def id_for(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:32]


class Visit:
    """The state, files and running work of one page, or of one visitor across their pages."""

    def __init__(self, folder: Path, owner: str | None = None) -> None:
        self.folder = folder
        self.owner = owner
        self.seen_at = time.monotonic()
        self.has_left = self.is_forgotten = False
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

    def servable(self, path: Path, purpose: str = "", name: str | None = None) -> Path:
        """A visitor is served only what is in their own folder, so other files are linked into it.

        Only the last few for each `purpose` stay there. `name` is what a download is called.
        """
        if path.is_relative_to(self.folder) and name in (None, path.name):
            return path
        linked, recent = _link_into(path, self.folder, purpose, name), self._linked[purpose]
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

    def forget(self) -> None:
        self.is_forgotten = True
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def leave_unless_seen_since(self, when: float) -> None:
        if self.seen_at <= when:
            self.leave()


class Visits:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch.resolve()
        self.uploads = Uploads(self.scratch)
        self._lock = threading.Lock()
        self._visits: dict[_Key, Visit] = {}
        # For each open page, its visitor.
        self._open_pages: dict[_Key, _Key] = {}

    def of(self, request: gr.Request) -> Visit:
        """The page's visit. Its work stops as soon as the page is closed or reloaded."""
        with self._lock:
            return self._enter(_page_key(request), request)

    def of_visitor(self, request: gr.Request) -> Visit:
        """One visit for all of a browser's pages. Its work outlasts a reload or a short outage."""
        with self._lock:
            key = self._open_pages[_page_key(request)] = ("visitor", visitor_id(request))
            return self._enter(key, request)

    def leave(self, request: gr.Request) -> None:
        with self._lock:
            if page := self._visits.get(_page_key(request)):
                page.leave()
            key = self._open_pages.pop(_page_key(request), None)
            if key and key not in self._open_pages.values() and (visit := self._visits.get(key)):
                now = [time.monotonic()]
                wait = threading.Timer(_SECONDS_TO_COME_BACK, visit.leave_unless_seen_since, now)
                wait.daemon = True
                wait.start()

    def forget(self, visit: Visit) -> None:
        with self._lock:
            self._visits = {key: each for key, each in self._visits.items() if each is not visit}
        visit.forget()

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

    def _enter(self, key: _Key, request: gr.Request) -> Visit:
        if key not in self._visits:
            self._forget_old()
            folder = self.scratch / VISITS / uuid.uuid4().hex
            self._visits[key] = Visit(folder, browser_secret(dict(request.cookies)))
        visit = self._visits[key]
        visit.has_left, visit.seen_at = False, time.monotonic()
        return visit

    def _forget_old(self) -> None:
        over = [(visit.seen_at, key) for key, visit in self._visits.items() if visit.is_over]
        oldest = time.monotonic() - _SECONDS_KEPT_AFTER_LEAVING
        for number, (seen_at, key) in enumerate(sorted(over, reverse=True)):
            if seen_at < oldest or number >= _MOST_KEPT_AFTER_LEAVING:
                self._visits.pop(key).forget()


def _page_key(request: gr.Request) -> _Key:
    return "page", request.session_hash or ""


def _link_into(path: Path, folder: Path, purpose: str, name: str | None = None) -> Path:
    digest = hashlib.sha256(purpose.encode() + os.fsencode(path)).hexdigest()[:16]
    linked = folder / digest / (name or path.name)
    try:
        linked.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            linked.hardlink_to(path)
        return linked if linked.exists() else shutil.copyfile(path, linked)
    except OSError as error:
        problem = f"{path.name} cannot be shown: {error.strerror}."
        raise UserError(problem, "Check that the disk has room.") from error
