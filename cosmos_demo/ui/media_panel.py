"""The server's side of `static/media_panel.js`: a drop zone, a camera and a player in one."""

import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import Stopped
from cosmos_demo.events import Progress
from cosmos_demo.media import Limits, playable_preview
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.markup import file_url
from cosmos_demo.ui.theme import widget
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.report import progress_text


def media_panel_widget(panel_id: str, headline: str, lead: str, onward: str = "") -> gr.HTML:
    """`onward` names a button that takes the media to the Generate tab."""
    return widget(
        "media_panel",
        {},
        also=("camera", "overlay"),
        elem_id=panel_id,
        headline=headline,
        lead=lead,
        onward=onward,
    )


class MediaPanel:
    """Each method gives an update for Gradio. The page redraws only the parts that it names."""

    def __init__(self, component: gr.HTML, limits: Limits) -> None:
        self._component = component
        self._limits = limits

    def working(self, progress: Progress) -> dict[Any, Any]:
        return self._update(
            opening=True, status=progress_text(progress), fraction=progress.fraction
        )

    def failed(self, error: dict[str, str]) -> dict[Any, Any]:
        return self._update(error=error)

    def show(
        self,
        path: Path,
        name: str,
        visit: Visit,
        stop: threading.Event,
        source_fps: float | None = None,
    ) -> Iterator[dict[Any, Any]]:
        yield self._update(media={"name": name}, status="Preparing a preview")
        try:
            linked = visit.servable(path, str(self._component.elem_id))
            preview = playable_preview(
                linked, visit.folder, limits=self._limits, stop=stop, source_fps=source_fps
            )
        except Stopped:
            return
        except Exception as error:
            yield self.failed(describe_failure(error))
            return
        media = {"name": name, "url": file_url(preview.path), "picture": preview.is_picture}
        if not stop.is_set():
            yield self._update(media=media | {"note": preview.note})

    def _update(self, **parts: Any) -> dict[Any, Any]:
        # The same error twice must still count as a change.
        return {self._component: {"update": uuid.uuid4().hex, **parts}}


def after_opening(panel_id: str) -> str:
    """JavaScript that holds an event back while a file is still on its way to the media panel."""
    return (
        "async (...values) => {"
        f" await document.querySelector('#{panel_id} .media-panel')?.opened; return values; "
        "}"
    )
