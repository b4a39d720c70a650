"""A visitor's runs: one at a time, whether it makes results, writes a prompt or drives."""

import threading
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import gradio as gr

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.modes import mode_named
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Preview, Ranked, Saved, Written
from cosmos_demo.media import thumbnail_jpeg
from cosmos_demo.profiles import Profile
from cosmos_demo.results import Entry, Gallery, Result
from cosmos_demo.results.group import Membership
from cosmos_demo.run import Events
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.drive.calls import DRIVE_ACTIONS
from cosmos_demo.ui.generate.driving import Driving
from cosmos_demo.ui.generate.form import Form, takes_a_file
from cosmos_demo.ui.generate.models import maker_of
from cosmos_demo.ui.generate.starts import Start, Starts
from cosmos_demo.ui.jobs import Job
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.visits import visitor_id
from cosmos_demo.workflows.best_of import best_of
from cosmos_demo.workflows.compare_generators import compare_generators
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.prompt_writing import expand_prompt, guess_what_follows
from cosmos_demo.workflows.recipes import GenerateOptions

_ACTIVITY = "generate"
_PREVIEW_HEIGHT = 480
# A page that was asleep may ask about a run after its visitor's other pages have made more.
_RUNS_KEPT = 8


class Run(Job):
    def __init__(self, run_id: str, action: str, profile: Profile) -> None:
        """The page chooses the id, so it can ask about a run before it knows that it arrived."""
        super().__init__(profile)
        self.id, self.action = run_id, action
        self.entries: list[Entry] = []
        self._preview = (0, "")
        self._written = ""

    def apply(self, event: Event) -> None:
        super().apply(event)
        match event:
            case Preview(frame):
                picture = picture_uri(thumbnail_jpeg(frame, _PREVIEW_HEIGHT))
                self._preview = (self._preview[0] + 1, picture)
            case Saved():
                self.entries.append(_entry(event))
            case Ranked(takes, judge):
                self.entries = [_entry(take.saved) for take in takes]
                ids = tuple(entry.id for entry in self.entries)
                for entry, take in zip(self.entries, takes, strict=True):
                    scores = (take.physics, take.following, take.critique)
                    entry.join(Membership("takes", ids, judge, *scores))
            case Written(prompt):
                self._written = prompt

    def news(self, previews_seen: object) -> Message:
        view, (previews, preview) = self.view(), self._preview
        return view | {
            "id": self.id,
            "action": self.action,
            "made": [entry.id for entry in self.entries],
            "written": self._written,
            "previews": previews,
            "preview": preview if view["running"] and previews != previews_seen else "",
        }


@dataclass
class _RecentRuns:
    runs: deque[Run] = field(default_factory=partial(deque, maxlen=_RUNS_KEPT))
    starting: threading.Lock = field(default_factory=threading.Lock)

    def running(self) -> Run | None:
        return next((run for run in list(self.runs) if run.running), None)

    def find(self, run_id: object) -> Run | None:
        return next((run for run in list(self.runs) if run.id == run_id), None)


@dataclass
class Runs:
    app: App
    starts: Starts

    def start_run(self, event: gr.EventData, request: gr.Request) -> None:
        """An event and not a call, since only events tell ZeroGPU whose quota to charge.

        The page learns how it went by polling: even a refusal is a run, which has failed.
        """
        app, message = self.app, event._data
        visit = app.visits.of_visitor(request)
        recent = visit.state(_RecentRuns)
        run = Run(str(message.get("run")), str(message.get("action")), app.profile)
        gallery, start = app.galleries.of(request), self.starts.of(message, request)
        with recent.starting:
            if recent.running() or recent.find(run.id):
                return
            stop = visit.begin(_ACTIVITY)
            recent.runs.append(run)
        if run.action in ("expand", "imagine"):
            run.start(self._write(run, message, start, stop))
        elif run.action in DRIVE_ACTIONS:
            run.start(self._drive(message, request, stop))
        else:
            run.start(self._make(run, message, start, gallery, stop))

    def poll_run(self, message: Message, request: gr.Request) -> Message:
        """The run that the page names, or else one that another of the visitor's pages began."""
        visit = self.app.visits.of_visitor(request)
        recent = visit.state(_RecentRuns)
        named = recent.find(message.get("run"))
        if named and named.running and message.get("stop"):
            visit.stop(_ACTIVITY)
        run = named or recent.running()
        return {
            "visitor": visitor_id(request),
            "run": run and run.news(message.get("previews") if named else None),
        }

    def _make(
        self,
        run: Run,
        message: Message,
        start: Start | None,
        gallery: Gallery,
        stop: threading.Event,
    ) -> Events:
        app, form = self.app, Form(message)
        workflow, menu = app.generate_workflow, app.generators

        def save(result: Result) -> Path:
            return gallery.add(result).file

        gallery.check_writable()
        if run.action == "reproduce":
            entry = gallery.get(message.get("name"))
            model = menu.allowed(maker_of(entry.record, menu))
            again = GenerateRequest.repeating(entry, model, previews=True)
            yield from workflow.generate(again, save, stop)
            return
        asked = _request(form.options(), menu.allowed(form.model()), _used(start, form))
        if form.text("compare"):
            other = menu.allowed(form.model("compare"))
            yield from compare_generators(workflow, asked, other, save, stop)
            pair = Membership("comparison", tuple(entry.id for entry in run.entries))
            for entry in run.entries:
                entry.join(pair)
        else:
            takes, judge = form.number("takes", "Takes"), app.reasoners.initial
            yield from best_of(workflow, app.ask_workflow, asked, takes, save, stop, judge)

    def _drive(self, message: Message, request: gr.Request, stop: threading.Event) -> Events:
        driving = Driving(self.app)
        yield from driving.calls(request).run(message, driving.driver(message), stop)

    def _write(
        self, run: Run, message: Message, start: Start | None, stop: threading.Event
    ) -> Events:
        app, form = self.app, Form(message)
        if run.action == "imagine":
            if start is None:
                raise UserError("The clip is no longer here.", "Add it again.")
            reasoner = app.reasoners.allowed(str(message.get("reasoner") or ""))
            yield from guess_what_follows(
                app.ask_workflow, start.file, start.part, reasoner, stop, start.source_fps
            )
            return
        start = _used(start, form)
        yield from expand_prompt(
            app.ask_workflow,
            form.prompt,
            stop,
            video=mode_named(form.text("mode") or "").video,
            model=app.reasoners.initial,
            start=start.file if start else None,
            source_fps=start.source_fps if start else None,
        )


def _request(options: GenerateOptions, model: str | None, start: Start | None) -> GenerateRequest:
    if start is None:
        if options.controls:
            raise UserError("There is no clip to restyle.", "Add one, or pick an example.")
        return GenerateRequest(options, model, previews=True)
    # A control that the app cannot compute is the clip itself.
    given = {name: start.file for name in options.controls if not CONTROLS[name].setting}
    footage = start.file if options.controls else start.frames or start.file
    since, until = start.part
    return GenerateRequest(
        options,
        model,
        () if given else footage,
        previews=True,
        until=until,
        source_fps=start.source_fps,
        control_files=given,
        since=since,
    )


def _used(start: Start | None, form: Form) -> Start | None:
    """A file stays in the form while a mode that needs none is chosen."""
    return start if takes_a_file(mode_named(form.text("mode") or "").name) else None


def _entry(saved: Saved) -> Entry:
    return Entry(saved.file.parent, saved.record)
