"""The things that a kiosk's visitor can ask for, and how the page draws each."""

import threading
from dataclasses import dataclass, field
from typing import Any

from cosmos_demo.events import Answer, Event, Preview, Progress, Saved, Thought
from cosmos_demo.media import thumbnail_jpeg
from cosmos_demo.results import Gallery
from cosmos_demo.run import Events
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.credits import STAND_IN, answered_by, made_by
from cosmos_demo.ui.drive.calls import DriveCalls
from cosmos_demo.ui.drive.drivers import Driver
from cosmos_demo.ui.failures import describe_failure, shown_progress
from cosmos_demo.ui.markup import file_url, picture_uri, render_markdown
from cosmos_demo.workflows.ask import AskRequest
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.outcome import Outcome
from cosmos_demo.workflows.report import ending_note, speed_line

_PREVIEW_HEIGHT = 540
_CUT_OFF = "The model went on too long, so it was cut off here."
_PROMPTED = "This model does not reason by itself, so the app led it to write the thought."


@dataclass
class Job:
    app: App
    running: bool = field(default=True, init=False)
    progress: Progress | None = field(default=Progress("Starting"), init=False)
    error: dict[str, str] | None = field(default=None, init=False)

    def events(self, stop: threading.Event) -> Events:
        raise NotImplementedError

    def apply(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.progress = event

    def fail(self, error: Exception) -> None:
        # A kiosk has no settings, so there is no other remedy.
        self.error = describe_failure(error, self.app.profile) | {"remedy": "Please try again."}

    def view(self) -> dict[str, Any]:
        running = self.running
        progress = self.progress if running else None
        return {
            "busy": running,
            "status": shown_progress(progress, self.app.profile) if progress else "",
            "fraction": progress.fraction if progress else None,
            "error": self.error,
        }


class AnswerJob(Job):
    def __init__(self, app: App, request: AskRequest) -> None:
        super().__init__(app)
        self._outcome = Outcome(request)

    def events(self, stop: threading.Event) -> Events:
        return self.app.ask_workflow.ask(self._outcome.request, stop)

    def apply(self, event: Event) -> None:
        super().apply(event)
        self._outcome.apply(event)
        if isinstance(event, Thought | Answer):
            self.progress = None

    def view(self) -> dict[str, Any]:
        outcome, view = self._outcome, super().view()
        view |= {"reasoning": outcome.reasoning, "answer": render_markdown(outcome.answer)}
        if (done := outcome.done) and not self.error:
            view |= {
                "note": _CUT_OFF if done.finish == "length" else ending_note(done),
                "caveat": STAND_IN if done.stand_in else "",
                "line": answered_by(done),
                "details": speed_line(done) + f". {_PROMPTED}" * done.prompted_reasoning,
            }
        return view


class PictureJob(Job):
    def __init__(self, app: App, request: GenerateRequest, gallery: Gallery) -> None:
        super().__init__(app)
        self._request, self._gallery = request, gallery
        self._shown: dict[str, Any] = {}

    def events(self, stop: threading.Event) -> Events:
        return self.app.generate_workflow.generate(
            self._request, lambda made: self._gallery.add(made).file, stop
        )

    def apply(self, event: Event) -> None:
        super().apply(event)
        if isinstance(event, Preview):
            url = picture_uri(thumbnail_jpeg(event.frame, _PREVIEW_HEIGHT))
            self._shown = {"media": {"url": url, "picture": True, "label": "Unfinished"}}
        elif isinstance(event, Saved):
            media = {"url": file_url(event.file), "picture": event.record.recipe.frames == 1}
            self._shown = {"media": media, **made_by(event.record)}

    def view(self) -> dict[str, Any]:
        return super().view() | self._shown


class DriveJob(Job):
    """A move, or the reasoner's opinion of two."""

    def __init__(self, calls: DriveCalls, message: Message, driver: Driver) -> None:
        super().__init__(calls.app)
        self._calls, self._message, self._driver = calls, message, driver
        self._shown: dict[str, Any] = {}

    def events(self, stop: threading.Event) -> Events:
        return self._calls.run(self._message, self._driver, stop)

    def apply(self, event: Event) -> None:
        super().apply(event)
        if isinstance(event, Preview):
            self._shown = {"preview": picture_uri(thumbnail_jpeg(event.frame, _PREVIEW_HEIGHT))}
        elif isinstance(event, Saved):
            self._shown = {"made": [event.file.parent.name]}

    def view(self) -> dict[str, Any]:
        return super().view() | self._shown
