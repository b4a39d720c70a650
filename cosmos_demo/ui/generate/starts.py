"""The picture or clip that the form starts from. The app keeps it across a reload."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.catalog.generators import Size
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import read_clip
from cosmos_demo.media.every_frame import ClipReader
from cosmos_demo.media.source import Source
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate import restyle
from cosmos_demo.ui.generate.form import Form
from cosmos_demo.ui.media_panel import MediaPanel
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.generate import Frames

_PURPOSE = "started from"
_MOST_TABS = 8
# Larger than a miniature's own pictures, which so keep their size.
_THUMBNAIL_SIDE = 256

Updates = dict[Any, Any]


@dataclass(frozen=True)
class Start:
    file: Path
    name: str
    # The part of a clip that was chosen in the Ask tab. The result goes on from its end.
    part: tuple[float, float | None] = (0.0, None)
    source_fps: float | None = None
    # The frames that an earlier result began with, of which `file` is the last.
    frames: Frames = ()
    thumbnail_size: Size | None = None
    # For the length and the rate of that part.
    clip: ClipReader | None = None


class _StartsByTab(OrderedDict[str, Start]):
    """Each of a browser's tabs has a form of its own."""


@dataclass
class Starts:
    app: App
    media_panel: gr.HTML

    def of(self, message: Message, request: gr.Request) -> Start | None:
        starts = self.app.visits.of_visitor(request).state(_StartsByTab)
        return starts.get(str(message.get("tab")))

    def open_upload(self, tab: str, event: gr.EventData, request: gr.Request) -> Iterator[Updates]:
        def find(visit: Visit) -> Start:
            path = self.app.visits.take_upload(getattr(event, "path", None), visit, _PURPOSE)
            return Start(path, path.name)

        yield from self.open(tab, request, find)

    def open_chosen(self, event: gr.EventData, request: gr.Request) -> Iterator[Updates]:
        """An example's file, a result's first frames, or else the file from before a reload."""
        app, message = self.app, event._data

        def find(visit: Visit) -> Start:
            if "result" in message:
                entry = app.galleries.of(request).get(message["result"])
                for last in entry.start_files[-1:]:
                    return Start(last, "Where it started from", frames=entry.start())
                for clip in filter(None, [entry.source, *entry.control_files.values()]):
                    return Start(clip, "The clip that it restyled")
            elif example := restyle.IDEAS.get(str(message.get("idea"))):
                return Start(EXAMPLES / example[0], example[0])
            elif "idea" in message:
                model = app.manager.generator(app.generators.allowed(Form(message).model()))
                for idea in model.capabilities.ideas:
                    if idea.title == message["idea"] and idea.start:
                        return Start(EXAMPLES / idea.start, idea.start)
            elif (before := self.of(message, request)) and before.file.exists():
                return before
            raise UserError("The file to start from is no longer here.", "Add it again.")

        yield from self.open(str(message.get("tab")), request, find)

    def open(
        self, tab: str, request: gr.Request, find: Callable[[Visit], Start]
    ) -> Iterator[Updates]:
        """After a failure, the file from before stays."""
        visit, profile = self.app.visits.of_visitor(request), self.app.profile
        stop = self.app.visits.of(request).begin("open start")
        panel = MediaPanel(self.media_panel, profile.limits, profile)
        yield panel.working(Progress("Opening"))
        try:
            start = find(visit)
            clip = read_clip(
                start.file,
                max_frames=1,
                max_side=_THUMBNAIL_SIDE,
                limits=profile.limits,
                stop=stop,
                source_fps=start.source_fps,
            )
            height, width, _ = clip.frames[0].shape
            part = ClipReader(
                Source(start.file, profile.limits, stop, start.source_fps), *start.part
            )
            file = visit.servable(start.file, _PURPOSE)
        except Stopped:
            return
        except Exception as error:
            yield panel.failed(describe_failure(error, profile))
            return
        if not stop.is_set():
            starts = visit.state(_StartsByTab)
            starts[tab] = replace(start, file=file, thumbnail_size=(width, height), clip=part)
            starts.move_to_end(tab)
            if len(starts) > _MOST_TABS:
                starts.popitem(last=False)
            yield from panel.show(file, start.name, visit, stop, start.source_fps)
