"""The server's side of `static/media_panel.js`: a drop zone, a camera and a player in one."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import Stopped
from cosmos_demo.events import Progress
from cosmos_demo.media import Limits, playable_preview
from cosmos_demo.media.preview import Preview
from cosmos_demo.profiles import LOCAL, Profile
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.markup import file_url
from cosmos_demo.ui.theme import widget
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.report import progress_text


def media_panel_widget(
    panel_id: str, headline: str, lead: str, onward: str = "", *, takes_views: bool = False
) -> gr.HTML:
    """`onward` names a button that takes the media to the Generate tab.

    With `takes_views`, more files can be added beside the one that is shown.
    """
    return widget(
        "media_panel",
        {},
        also=("camera", "overlay"),
        elem_id=panel_id,
        headline=headline,
        lead=lead,
        onward=onward,
        takes_views=takes_views,
    )


class MediaPanel:
    """Each method gives an update for Gradio. The page redraws only the parts that it names."""

    def __init__(self, component: gr.HTML, limits: Limits, profile: Profile = LOCAL) -> None:
        self._component = component
        self._limits = limits
        self._profile = profile

    def working(self, progress: Progress) -> dict[Any, Any]:
        return self._update(
            opening=True, status=progress_text(progress), fraction=progress.fraction
        )

    def failed(self, error: dict[str, str]) -> dict[Any, Any]:
        return self._update(error=error)

    def cleared(self) -> dict[Any, Any]:
        return self._update(empty=True, views=[])

    def preparing(self, name: str, views: Sequence[str] = ()) -> dict[Any, Any]:
        return self._update(media={"name": name}, views=views, status="Preparing a preview")

    def playing(self, name: str, preview: Preview, visit: Visit) -> dict[Any, Any]:
        url = file_url(visit.servable(preview.path, str(self._component.elem_id)))
        media = {"name": name, "url": url, "picture": preview.is_picture, "note": preview.note}
        return self._update(media=media)

    def listing(self, views: Sequence[str]) -> dict[Any, Any]:
        return self._update(views=views)

    def show(
        self,
        path: Path,
        name: str,
        visit: Visit,
        stop: threading.Event,
        source_fps: float | None = None,
    ) -> Iterator[dict[Any, Any]]:
        yield self.preparing(name)
        try:
            linked = visit.servable(path, str(self._component.elem_id))
            preview = playable_preview(
                linked, visit.folder, limits=self._limits, stop=stop, source_fps=source_fps
            )
        except Stopped:
            return
        except Exception as error:
            yield self.failed(describe_failure(error, self._profile))
            return
        if not stop.is_set():
            yield self.playing(name, preview, visit)

    def _update(self, **parts: Any) -> dict[Any, Any]:
        # The same error twice must still count as a change.
        return {self._component: {"update": uuid.uuid4().hex, **parts}}
