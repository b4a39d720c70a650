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
from cosmos_demo.ui.calls import page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.markup import picture_uri, plain_text
from cosmos_demo.ui.theme import widget
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.ask import AskOptions, check_question
from cosmos_demo.workflows.feeds import Feed
from cosmos_demo.workflows.report import progress_text, speed_line
from cosmos_demo.workflows.watch import FAILING, watch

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
    question: str
    think: bool
    server_camera: bool


@dataclass
class LiveState:
    lock: threading.Lock = field(default_factory=threading.Lock)
    wanted: _LiveRequest | None = None
    stop: _StopWhenAbandoned | None = None
    feed: Feed = field(default_factory=Feed)
    progress: Progress | None = None
    error: dict[str, str] | None = None
    # Newest first, each with when it was seen.
    timeline: deque[tuple[float, dict[str, Any]]] = field(
        default_factory=lambda: deque(maxlen=_TIMELINE)
    )

    def apply(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.progress = event
        elif isinstance(event, Observed):
            entry = {
                "id": str(event.seen_at),
                "answer": plain_text(event.done.answer) or "(no answer)",
                "reasoning": event.done.reasoning,
                "yes": event.yes,
                "line": speed_line(event.done),
                "src": picture_uri(thumbnail_jpeg(event.frame, _THUMBNAIL_HEIGHT)),
            }
            self.timeline.appendleft((event.seen_at, entry))

    def view(self, known: object) -> dict[str, Any]:
        """The timeline is left out if its newest entry is `known` to the page."""
        timeline, now, newest = self.timeline.copy(), time.monotonic(), self.feed.newest()
        has_changed = not timeline or timeline[0][1]["id"] != known
        sends_picture = newest and self.wanted and self.wanted.server_camera
        trouble = self.feed.trouble and Progress("Reconnecting", detail=self.feed.trouble)
        progress = trouble or self.progress
        return {
            "status": progress_text(progress) if progress else "",
            "error": self.error,
            # An old answer must not stand over a picture that nobody is looking at.
            "stale": newest is None or bool(progress and progress.stage == FAILING),
            "ages": [round(now - seen_at, 1) for seen_at, _ in timeline],
            "timeline": [entry for _, entry in timeline] if has_changed else None,
            "picture": picture_uri(jpeg_bytes(newest[1])) if newest and sends_picture else None,
        }


def add_live(app: App, on_failure: Callable[[], None] = lambda: None) -> None:
    def poll_live(message: dict[str, Any], request: gr.Request) -> dict[str, Any]:
        visit = app.visits.of(request)
        if not message.get("watching"):
            visit.stop("live")
            return {}
        watching = visit.state(LiveState)
        wanted = _LiveRequest(
            str(message.get("question")),
            bool(message.get("think")),
            bool(message.get("serverCamera") and app.camera),
        )
        try:
            check_question(wanted.question)
            with watching.lock:
                if watching.wanted != wanted or watching.stop is None or watching.stop.is_set():
                    _begin(app, visit, watching, wanted, on_failure)
                assert watching.stop is not None
                watching.stop.polled_at = time.monotonic()
            if (sent := message.get("frame")) and not wanted.server_camera:
                watching.feed.add(read_sent_frame(_unpacked(sent)))
        except UserError as error:
            return {"error": describe_failure(error)}
        return watching.view(message.get("known"))

    facts = {"camera": app.camera and app.camera.camera.label, "questions": QUESTIONS}
    widget("live", facts, also=("camera",), elem_id="live", server_functions=[page_call(poll_live)])


def _begin(
    app: App,
    visit: Visit,
    watching: LiveState,
    wanted: _LiveRequest,
    on_failure: Callable[[], None],
) -> None:
    stop = _StopWhenAbandoned(visit.begin("live"))
    if watching.wanted != wanted:
        watching.timeline.clear()
    own_feed = watching.feed = Feed()
    watching.wanted, watching.stop = wanted, stop
    watching.progress, watching.error = Progress("Starting"), None

    def keep(event: Event) -> None:
        if not stop.is_set():
            watching.apply(event)

    def work() -> None:
        options = AskOptions(app.reasoners.initial, think=wanted.think)
        camera = app.camera if wanted.server_camera else None
        try:
            with camera.opened() if camera else nullcontext(own_feed) as feed:
                if watching.stop is stop:
                    watching.feed = feed
                run, stop_download = RunContext(keep, stop), app.shutdown.stop_flag()
                watch(app.manager, feed, wanted.question, options, run, stop_download)
        except Stopped:
            pass
        except Exception as error:
            watching.error = describe_failure(error)
            on_failure()
        finally:
            own_feed.clear()

    threading.Thread(target=work, name="live").start()


def _unpacked(uri: object) -> bytes:
    try:
        return base64.b64decode(str(uri)[:_LONGEST_SENT_FRAME].partition(",")[2])
    except ValueError:
        return b""
