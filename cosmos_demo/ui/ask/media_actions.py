"""Open a video or picture as a new conversation, and show the clip of a stored one."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Event, Progress, Sampled
from cosmos_demo.examples import Example
from cosmos_demo.media import Clip, playable_preview, thumbnail_jpeg
from cosmos_demo.media.preview import Preview
from cosmos_demo.results.conversations import ConversationFolder, Header, new_id
from cosmos_demo.run import check
from cosmos_demo.ui.ask.clip_view import THUMBNAIL_HEIGHT, scan_view, strip_view, timeline_view
from cosmos_demo.ui.ask.controls import Controls, Updates
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.conversations import Conversations
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.media_panel import MediaPanel
from cosmos_demo.ui.theme import PRIVATE_EVENT
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.workflows.ask import AskOptions, AskRequest

_ABOUT_A_VIDEO = (
    "What happens in this video?",
    "Is anything unsafe happening?",
    "What is likely to happen next?",
)
_ABOUT_A_PICTURE = ("Describe this scene.", "Is anything unsafe here?")


@dataclass(frozen=True)
class ShownClip:
    media: Path
    start: float
    end: float | None
    source_fps: float | None


@dataclass
class MediaActions:
    app: App
    conversations: Conversations
    controls: Controls
    examples: dict[str, Example]

    def shown(self, request: gr.Request) -> ShownClip | None:
        if (conversation := self.conversations.shown(request)) is None:
            return None
        header = conversation.header
        return ShownClip(conversation.media, header.start, header.end, header.source_fps)

    def open_on(
        self,
        listener: Callable[..., Any],
        find: Callable[[gr.EventData, gr.Request], tuple[Path, str, tuple[str, ...]]],
    ) -> None:
        """At another tab's event, open the file that `find` gives with its name and questions."""

        def open_found(
            values: Updates, event: gr.EventData, request: gr.Request
        ) -> Iterator[Updates]:
            try:
                path, name, questions = find(event, request)
            except UserError as error:
                yield self._failed(error)
            else:
                yield from self._open(values, request, [path], name, questions)

        settings, outputs = self.controls.settings, self.controls.about_the_clip
        listener(open_found, settings, outputs, trigger_mode="multiple", **PRIVATE_EVENT)

    def open_upload(
        self, values: Updates, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        """The first file is the clip and the others are its views, unless all are to be added."""
        uploads, conversation = self.app.visits.uploads, self.conversations.shown(request)
        names = [getattr(event, "path", None), *(getattr(event, "also", None) or [])]
        with ExitStack() as in_use:
            try:
                paths = [in_use.enter_context(uploads.using(name)) for name in names]
            except UserError as error:
                yield self._failed(error)
                return
            if conversation and getattr(event, "adding", False):
                yield from self._add_views(values, request, conversation, paths)
            else:
                yield from self._open(values, request, paths, paths[0].name)

    def open_example(
        self, values: Updates, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        if example := self.examples.get(getattr(event, "name", "")):
            yield from self._open(
                values, request, [example.video], example.title, example.questions
            )
        else:
            yield gr.skip()

    def show(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        """The page has turned to another conversation, and needs its clip and settings."""
        controls, conversation = self.controls, self.conversations.shown(request)
        stop = self.app.visits.of(request).begin("open")
        self.conversations.page(request).strip = None
        if conversation is None:
            yield self._panel().cleared() | {controls.timeline: {}, controls.strip: {}}
            return
        restored = controls.restored(conversation.header.settings)
        yield restored | self._beginning(request, conversation)
        yield from self._preview(request, conversation, stop)
        if not stop.is_set():
            yield self.resample(values | restored, request)

    def remove_view(self, values: Updates, event: gr.EventData, request: gr.Request) -> Any:
        """Its file stays, for the turns that were asked with it."""
        if (conversation := self.conversations.shown(request)) is None:
            return gr.skip()
        with conversation.changing_header() as header:
            gone = getattr(event, "place", None)
            header.also = tuple(each for place, each in enumerate(header.also) if place != gone)
        return self._panel().listing(_view_names(conversation)) | self._sample(values, request)

    def pick_range(self, values: Updates, event: gr.EventData, request: gr.Request) -> Any:
        start, end = getattr(event, "start", None) or 0.0, getattr(event, "end", None)
        conversation = self.conversations.shown(request)
        if conversation and conversation.folder.id == getattr(event, "id", None):
            with suppress(UserError), conversation.changing_header() as header:
                AskRequest(conversation.media, "?", start=start, end=end)  # Checks both.
                header.start, header.end = start, end
        return self._sample(values, request) or gr.skip()

    def remember(self, values: Updates, request: gr.Request) -> None:
        if conversation := self.conversations.shown(request):
            with conversation.changing_header() as header:
                header.settings = self.controls.stored(values)
        else:
            self.conversations.visitor(request).settings = self.controls.stored(values)

    def restore_settings(self, request: gr.Request) -> Any:
        """For a page that has been reloaded with no conversation."""
        return self.controls.restored(self.conversations.visitor(request).settings) or gr.skip()

    def resample(self, values: Updates, request: gr.Request) -> Any:
        """Show the frames that the model would now see."""
        return self._sample(values, request) or gr.skip()

    def retime(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        """A new source frame rate changes every time in a raw stream, so it is opened afresh."""
        with suppress(Stopped, UserError):
            if shown := self.conversations.shown(request):
                options, header = self.controls.options(values), shown.header
                stop = self.app.visits.of(request).begin("retime")
                clip = _clip_from(self.app.ask_workflow.sample(shown.media, options, stop))
                if not clip.is_picture and clip.duration != header.duration:
                    paths = [shown.media, *shown.also]
                    yield from self._open(values, request, paths, header.name, header.suggestions)
                    return
        yield {self.controls.strip: gr.skip()}

    def _open(
        self,
        values: Updates,
        request: gr.Request,
        paths: Sequence[Path],
        name: str,
        questions: tuple[str, ...] = (),
    ) -> Iterator[Updates]:
        stop = self.app.visits.of(request).begin("open")
        yield self._panel().working(Progress("Opening"))
        try:
            with ExitStack() as unless_it_opens:
                folder, options = (
                    self.conversations.store(request).create(),
                    self.controls.options(values),
                )
                unless_it_opens.callback(folder.delete)
                media, *also = map(folder.add_file, paths)
                clip = yield from self._read(media, also, options, stop)
                header = _header(folder, name, media, clip, questions)
                header.also, header.source_fps = (
                    tuple(map(folder.relative, also)),
                    options.source_fps,
                )
                header.settings = self.controls.stored(values)
                conversation = self.conversations.add(folder, header)
                unless_it_opens.pop_all()
        except Stopped:
            return
        except Exception as error:
            # The clip and conversation from before stay as they were.
            yield self._failed(error)
            return
        self.conversations.visitor(request).settings = {}
        with suppress(OSError):
            folder.poster.write_bytes(thumbnail_jpeg(clip.frames[0], THUMBNAIL_HEIGHT))
        reply = self.conversations.show(request, conversation) | {"update": new_id()}
        begun = self._beginning(request, conversation) | {self.controls.transcript: reply}
        yield begun | self._sample(values, request)
        yield from self._preview(request, conversation, stop)

    def _add_views(
        self, values: Updates, request: gr.Request, conversation: Conversation, paths: list[Path]
    ) -> Iterator[Updates]:
        stop, folder = self.app.visits.of(request).begin("add views"), conversation.folder
        try:
            options, also = self.controls.options(values), [*conversation.also, *paths]
            yield from self._read(conversation.media, also, options, stop)
            with conversation.changing_header() as header:
                header.also += tuple(folder.relative(folder.add_file(path)) for path in paths)
        except Stopped:
            return
        except Exception as error:
            yield self._failed(error)
            return
        yield self._panel().listing(_view_names(conversation)) | self._sample(values, request)

    def _read(
        self, media: Path, also: Sequence[Path], options: AskOptions, stop: threading.Event
    ) -> Generator[Updates, None, Clip]:
        AskRequest(media, "?", also=tuple(also))  # Checks how many there are.
        throttle = Throttle()
        for event in self.app.ask_workflow.sample(media, options, stop, also=tuple(also)):
            if isinstance(event, Sampled):
                clip = event.clip
            elif isinstance(event, Progress) and throttle.is_due(event):
                yield self._panel().working(event)
        check(stop)
        return clip

    def _beginning(self, request: gr.Request, conversation: Conversation) -> Updates:
        timeline = timeline_view(conversation, self.conversations.media_key(request, conversation))
        panel = self._panel().preparing(conversation.header.name, _view_names(conversation))
        return panel | {self.controls.timeline: timeline, self.controls.strip: {}}

    def _preview(
        self, request: gr.Request, conversation: Conversation, stop: threading.Event
    ) -> Iterator[Updates]:
        """It is kept with the conversation, since making one can take minutes."""
        folder, header = conversation.folder, conversation.header
        try:
            if not (header.preview and (folder.path / header.preview).exists()):
                made = playable_preview(
                    conversation.media,
                    folder.files,
                    limits=self.app.profile.limits,
                    stop=stop,
                    source_fps=header.source_fps,
                )
                with conversation.changing_header():
                    header.preview, header.preview_note = folder.relative(made.path), made.note
            check(stop)
            preview = Preview(
                folder.path / header.preview, not header.duration, header.preview_note
            )
            yield self._panel().playing(header.name, preview, self.app.visits.of(request))
        except Stopped:
            pass
        except Exception as error:
            yield self._failed(error)

    def _sample(self, values: Updates, request: gr.Request) -> Updates:
        workflow, controls, visit = (
            self.app.ask_workflow,
            self.controls,
            self.app.visits.of(request),
        )
        page, stop = self.conversations.page(request), visit.begin("resample")
        if (conversation := self.conversations.shown(request)) is None:
            return {}
        header, also = conversation.header, conversation.also
        timeline = timeline_view(conversation, self.conversations.media_key(request, conversation))
        try:
            options = controls.options(values)
            events = workflow.sample(
                conversation.media, options, stop, header.start, header.end, also=also
            )
            clip = _clip_from(events)
            check(stop)
        except (Stopped, UserError):
            # A setting that cannot work is explained when a question is asked with it.
            return {}
        seen = (tuple(clip.times), clip.frames[0].shape, clip.warnings)
        strip = (conversation.folder, also, options.model, seen)
        if page.conversation is not conversation:
            return {}
        updates = {controls.timeline: timeline | scan_view(workflow, conversation, options, clip)}
        if strip != page.strip:
            page.strip, updates[controls.strip] = strip, strip_view(clip, len(also))
            if not (also or conversation.busy):
                with suppress(UserError):
                    workflow.prefill(clip, options, visit.begin("prefill"))
        return updates

    def _panel(self) -> MediaPanel:
        return MediaPanel(self.controls.media_panel, self.app.profile.limits, self.app.profile)

    def _failed(self, error: Exception) -> Updates:
        return self._panel().failed(describe_failure(error, self.app.profile))


def _clip_from(events: Iterable[Event]) -> Clip:
    return [event.clip for event in events if isinstance(event, Sampled)][-1]


def _header(
    folder: ConversationFolder, name: str, media: Path, clip: Clip, questions: tuple[str, ...]
) -> Header:
    generic = _ABOUT_A_PICTURE if clip.is_picture else _ABOUT_A_VIDEO
    duration = 0.0 if clip.is_picture else clip.duration
    return Header(name, folder.relative(media), duration, questions or generic)


def _view_names(conversation: Conversation) -> list[str]:
    return [each.name for each in conversation.also]
