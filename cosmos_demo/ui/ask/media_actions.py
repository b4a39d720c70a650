"""Put a video or picture in the media panel."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress, Sampled
from cosmos_demo.examples import Example
from cosmos_demo.media import Clip
from cosmos_demo.run import check
from cosmos_demo.ui.ask.controls import Controls
from cosmos_demo.ui.ask.conversation import Conversation, strip_view
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.media_panel import MediaPanel
from cosmos_demo.ui.theme import PRIVATE_EVENT
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.ui.visits import Visit, Visits
from cosmos_demo.workflows.ask import AskOptions, AskWorkflow
from cosmos_demo.workflows.outcome import thinning_note

_ABOUT_A_VIDEO = (
    "What happens in this video?",
    "Is anything unsafe happening?",
    "What is likely to happen next?",
)
_ABOUT_A_PICTURE = ("Describe this scene.", "Is anything unsafe here?")

Updates = dict[Any, Any]


@dataclass
class MediaActions:
    ask_workflow: AskWorkflow
    visits: Visits
    controls: Controls
    examples: dict[str, Example]

    def shown(self, request: gr.Request) -> Conversation | None:
        """What the page shows: its `media`, `start`, `end` and `source_fps`."""
        conversation = self.visits.of(request).state(Conversation)
        return conversation if conversation.media else None

    def open_on(
        self,
        listener: Callable[..., Any],
        find: Callable[[gr.EventData, gr.Request], tuple[Path, str, tuple[str, ...]]],
    ) -> None:
        """At another tab's event, open the file that `find` gives with its name and questions."""

        def open_found(
            values: Updates, event: gr.EventData, request: gr.Request
        ) -> Iterator[Updates]:
            visit = self.visits.of(request)
            try:
                path, name, questions = find(event, request)
                path = visit.servable(path, "asked about")
            except UserError as error:
                yield self._panel().failed(describe_failure(error))
            else:
                yield from self.open(values, visit, path, name, questions)

        ask = self.controls
        outputs = [ask.media_panel, ask.strip, *ask.redrawn]
        listener(open_found, ask.settings, outputs, trigger_mode="multiple", **PRIVATE_EVENT)

    def open_upload(
        self, values: Updates, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        visit = self.visits.of(request)
        try:
            path = self.visits.take_upload(getattr(event, "path", None), visit, "asked about")
        except UserError as error:
            yield self._panel().failed(describe_failure(error))
        else:
            yield from self.open(values, visit, path, path.name)

    def open_example(
        self, values: Updates, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        if example := self.examples.get(getattr(event, "name", "")):
            visit = self.visits.of(request)
            yield from self.open(values, visit, example.video, example.title, example.questions)
        else:
            yield gr.skip()

    def pick_range(self, values: Updates, event: gr.EventData, request: gr.Request) -> Any:
        conversation = self.visits.of(request).state(Conversation)
        # They are checked with the question.
        conversation.start, conversation.end = (
            getattr(event, "start", None) or 0.0,
            getattr(event, "end", None),
        )
        return self._sample(values, self.visits.of(request))

    def resample(self, values: Updates, request: gr.Request) -> Any:
        """After a change of settings, show the frames that the model would now see."""
        visit = self.visits.of(request)
        return gr.skip() if visit.state(Conversation).busy else self._sample(values, visit)

    def retime(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        """A new source frame rate changes every time in a raw stream, so it is opened afresh."""
        visit = self.visits.of(request)
        shown = visit.state(Conversation)
        with suppress(Stopped, UserError):
            if shown.media is not None:
                options, stop = self.controls.options(values), visit.begin("retime")
                *_, sampled = self.ask_workflow.sample(shown.media, options, stop)
                if isinstance(sampled, Sampled) and sampled.clip.duration != shown.duration:
                    yield from self.open(values, visit, shown.media, shown.name, shown.suggestions)
                    return
        yield {self.controls.strip: gr.skip()}

    def _sample(self, values: Updates, visit: Visit) -> Any:
        conversation = visit.state(Conversation)
        media, stop = conversation.media, visit.begin("resample")
        if media is None:
            return gr.skip()
        # A setting that cannot work is explained when a question is asked with it.
        with suppress(Stopped, UserError):
            options = self.controls.options(values)
            *_, sampled = self.ask_workflow.sample(
                media, options, stop, conversation.start, conversation.end
            )
            if isinstance(sampled, Sampled) and conversation.media == media and not stop.is_set():
                self.ask_workflow.prefill(sampled.clip, options, visit.begin("prefill"))
                conversation.gaps = thinning_note(sampled.clip)
                return strip_view(sampled.clip), conversation.timeline()
        return gr.skip()

    def open(
        self, values: Updates, visit: Visit, path: Path, name: str, questions: tuple[str, ...] = ()
    ) -> Iterator[Updates]:
        stop, panel = visit.begin("open"), self._panel()
        try:
            options = self.controls.options(values)
            clip = yield from self._read(path, options, panel, stop)
        except Stopped:
            return
        except Exception as error:
            # The clip and conversation from before stay as they were.
            yield panel.failed(describe_failure(error))
            return
        visit.state(Conversation).source_fps = options.source_fps
        generic = _ABOUT_A_PICTURE if clip.is_picture else _ABOUT_A_VIDEO
        yield self._start_over(visit, path, name, questions or generic, clip)
        with suppress(UserError):
            self.ask_workflow.prefill(clip, options, visit.begin("prefill"))
        yield from panel.show(path, name, visit, stop, options.source_fps)

    def _panel(self) -> MediaPanel:
        return MediaPanel(self.controls.media_panel, self.ask_workflow.profile.limits)

    def _read(
        self, path: Path, options: AskOptions, panel: MediaPanel, stop: threading.Event
    ) -> Generator[Updates, None, Clip]:
        yield panel.working(Progress("Opening"))
        throttle = Throttle()
        for event in self.ask_workflow.sample(path, options, stop):
            if isinstance(event, Progress) and throttle.is_due(event):
                yield panel.working(event)
        check(stop)
        assert isinstance(event, Sampled)
        return event.clip

    def _start_over(
        self, visit: Visit, path: Path, name: str, questions: tuple[str, ...], clip: Clip
    ) -> Updates:
        visit.stop("answer")
        conversation = visit.state(Conversation)
        conversation.media, conversation.suggestions, conversation.turns = path, questions, []
        conversation.name, conversation.duration = name, 0.0 if clip.is_picture else clip.duration
        conversation.start, conversation.end, conversation.gaps = 0.0, None, thinning_note(clip)
        return self.controls.redraw(conversation) | {self.controls.strip: strip_view(clip)}
