"""The server's side of `static/live.js`. The page polls, so no updates pile up for a slow one."""

import base64
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import gradio as gr

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Event, Observed, Progress
from cosmos_demo.media import jpeg_bytes, thumbnail_jpeg
from cosmos_demo.media.camera import read_sent_frame
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.ui.calls import Message, number_in, page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.credits import STAND_IN, answered_by
from cosmos_demo.ui.failures import describe_failure, shown_progress
from cosmos_demo.ui.markup import picture_uri, plain_text
from cosmos_demo.ui.theme import widget
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.ask import AskOptions, check_question
from cosmos_demo.workflows.feeds import Feed
from cosmos_demo.workflows.report import speed_line
from cosmos_demo.workflows.watch import FAILING, PAUSED, RECONNECTING, watch

QUESTIONS = (
    "Is anyone in the robot’s path?",
    "Is someone waving?",
    "What is the person holding?",
    "What is happening right now?",
)
_TIMELINE, _THUMBNAIL_HEIGHT = 8, 96
_SECONDS_UNTIL_ABANDONED = 10
_LONGEST_SENT_FRAME = 2_000_000


class _StopWhenAbandoned(ChildStop):
    """Also set once the page has stopped polling, however it went away."""

    def __init__(self, parent: threading.Event) -> None:
        super().__init__(parent)
        self.polled_at = time.monotonic()

    def is_set(self) -> bool:
        if time.monotonic() - self.polled_at > _SECONDS_UNTIL_ABANDONED:
            self.set()
        return super().is_set()


@dataclass(frozen=True)
class _LiveRequest:
    # The page counts its starts, so the same question asked again begins with no answers.
    start: int
    question: str
    think: bool
    server_camera: bool


class _Watching:
    """One unbroken spell of watching, with the answers that it gave and no others."""

    def __init__(self, app: App, wanted: _LiveRequest, stop: threading.Event) -> None:
        self.wanted, self.stop, self._feed = wanted, _StopWhenAbandoned(stop), Feed()
        self._app = app
        self._progress = Progress("Starting")
        self._error: dict[str, str] | None = None
        # Newest first, each with when it was seen.
        self._timeline: deque[tuple[float, dict[str, Any]]] = deque(maxlen=_TIMELINE)
        # An answer about frames from before a gap must not stand over the picture after it.
        self._gap_at = 0.0

    def work(self, on_failure: Callable[[], None]) -> None:
        app, wanted, own_feed = self._app, self.wanted, self._feed
        options = AskOptions(app.reasoners.initial, think=wanted.think)
        camera = app.camera if wanted.server_camera else None
        try:
            with camera.opened() if camera else nullcontext(own_feed) as self._feed:
                run, stop_download = RunContext(self._apply, self.stop), app.shutdown.stop_flag()
                watch(app.manager, self._feed, wanted.question, options, run, stop_download)
        except Stopped:
            pass
        except Exception as error:
            self._error = describe_failure(error, app.profile)
            on_failure()
        finally:
            own_feed.clear()

    def add_frame(self, jpeg: bytes) -> None:
        if self._feed.newest() is None:
            self._gap_at = time.monotonic()
        self._feed.add(read_sent_frame(jpeg))

    def view(self, known: object) -> dict[str, Any]:
        """The timeline is left out if its newest entry is `known` to the page."""
        timeline, now, newest = self._timeline.copy(), time.monotonic(), self._feed.newest()
        if newest is None:
            self._gap_at = now
        has_changed = not timeline or timeline[0][1]["id"] != known
        sends_picture = newest and self.wanted.server_camera
        trouble = self._feed.trouble and Progress(RECONNECTING, detail=self._feed.trouble)
        return {
            "status": shown_progress(trouble or self._progress, self._app.profile),
            "error": self._error,
            "stale": not timeline or timeline[0][0] < self._gap_at,
            "ages": [round(now - seen_at, 1) for seen_at, _ in timeline],
            "timeline": [entry for _, entry in timeline] if has_changed else None,
            "picture": picture_uri(jpeg_bytes(newest[1])) if newest and sends_picture else None,
        }

    def _apply(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._progress = event
            if event.stage in (FAILING, PAUSED):
                self._gap_at = time.monotonic()
        elif isinstance(event, Observed):
            entry = {
                "id": str(event.seen_at),
                "answer": plain_text(event.done.answer) or "(no answer)",
                "reasoning": event.done.reasoning,
                "yes": event.yes,
                "caveat": STAND_IN if event.done.stand_in else "",
                "line": answered_by(event.done),
                "details": speed_line(event.done),
                "src": picture_uri(thumbnail_jpeg(event.frame, _THUMBNAIL_HEIGHT)),
            }
            self._timeline.appendleft((event.seen_at, entry))


@dataclass
class _LiveState:
    lock: threading.Lock = field(default_factory=threading.Lock)
    watching: _Watching | None = None


def add_live(
    app: App,
    on_failure: Callable[[], None] = lambda: None,
    visit_of: Callable[[Message, gr.Request], Visit | None] | None = None,
) -> None:
    """`visit_of` is for a page that has one visitor after another."""

    def watching_for(visit: Visit, wanted: _LiveRequest) -> _Watching:
        state = visit.state(_LiveState)
        with state.lock:
            watching = state.watching
            if watching is None or watching.wanted != wanted or watching.stop.is_set():
                watching = state.watching = _Watching(app, wanted, visit.begin("live"))
                threading.Thread(target=watching.work, args=(on_failure,), name="live").start()
            watching.stop.polled_at = time.monotonic()
            return watching

    def poll_live(message: Message, request: gr.Request) -> Message:
        visit = visit_of(message, request) if visit_of else app.visits.of(request)
        if visit is None:
            return {}
        if not message.get("watching"):
            visit.stop("live")
            visit.state(_LiveState).watching = None
            return {}
        wanted = _LiveRequest(
            number_in(message, "start"),
            str(message.get("question")),
            bool(message.get("think")),
            bool(message.get("serverCamera") and app.camera),
        )
        try:
            check_question(wanted.question)
            watching = watching_for(visit, wanted)
            if (sent := message.get("frame")) and not wanted.server_camera:
                watching.add_frame(_unpacked(sent))
        except UserError as error:
            return {"error": describe_failure(error, app.profile)}
        return watching.view(message.get("known"))

    facts = {"camera": app.camera and app.camera.camera.label, "questions": QUESTIONS}
    calls = [page_call(poll_live)]
    widget("live", facts, also=("camera", "tab_storage"), elem_id="live", server_functions=calls)


def _unpacked(uri: object) -> bytes:
    try:
        return base64.b64decode(str(uri)[:_LONGEST_SENT_FRAME].partition(",")[2])
    except ValueError:
        return b""
