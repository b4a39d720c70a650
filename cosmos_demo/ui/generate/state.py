"""One visitor's work in the Generate tab, and the values that the page draws from it."""

import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress, Ranked
from cosmos_demo.results import Entry, Gallery
from cosmos_demo.ui.markup import file_url, picture_uri
from cosmos_demo.units import count_of
from cosmos_demo.workflows.generate import Frames
from cosmos_demo.workflows.report import progress_text, recipe_line, result_line, score_line

PAGE_OF_RESULTS = 12
_TITLE_CHARACTERS = 120


@dataclass
class GenerateState:
    # The model whose choices the form shows.
    model: str | None = None
    start: Path | Frames = ()
    until: float | None = None
    source_fps: float | None = None
    working: threading.Lock = field(default_factory=threading.Lock)
    progress: Progress | None = None
    preview: str | None = None
    entry: Entry | None = None
    # The entry's file, where the browser can fetch it.
    served: Path | None = None
    listed: int = PAGE_OF_RESULTS
    ranked: Ranked | None = None
    # What the user wrote, while the box holds its expansion.
    plain_prompt: str = ""

    def result_view(self, *, error: dict[str, str] | None = None, note: str = "") -> dict[str, Any]:
        progress = self.progress
        return {
            # The same error twice must still count as a change.
            "update": error and uuid.uuid4().hex,
            "status": progress_text(progress) if progress else "",
            "fraction": progress.fraction if progress else None,
            "preview": self.preview,
            "result": self._result(),
            "error": error,
            "note": note,
        }

    def ranking(self) -> dict[str, Any]:
        if self.ranked is None:
            return {}
        takes = [
            _tile(Entry(take.saved.file.parent, take.saved.record))
            | {
                "place": str(place) if take.score else "–",
                "scores": score_line(take),
                "seed": f"Seed {take.saved.record.recipe.seed}",
                "critique": take.critique or "The judge said nothing.",
            }
            for place, take in enumerate(self.ranked.takes, start=1)
            if take.saved.file.exists()
        ]
        return {
            "judge": f"Judged by {self.ranked.judge}",
            "takes": takes,
            "current": self.entry and self.entry.id,
        }

    def gallery_view(self, gallery: Gallery) -> dict[str, Any]:
        ids, tiles = gallery.ids(), []
        for entry_id in ids[: self.listed]:
            with suppress(UserError):
                tiles.append(_tile(gallery.get(entry_id)))
        unreadable = len(ids[: self.listed]) - len(tiles)
        note = (
            f"Damaged, or from a newer version, and left alone: {count_of(unreadable, 'result')}."
        )
        return {
            "heading": "Your results",
            "tiles": tiles,
            "current": self.entry and self.entry.id,
            "more": len(ids) > self.listed,
            "note": note if unreadable else "",
        }

    def _result(self) -> dict[str, Any] | None:
        if self.entry is None or self.served is None:
            return None
        record = self.entry.record
        return {
            "id": self.entry.id,
            "url": file_url(self.served),
            "fileName": f"cosmos-demo-{self.entry.id[:15]}{self.served.suffix}",
            "picture": record.recipe.frames == 1,
            "sound": record.recipe.sound,
            "prompt": record.recipe.prompt,
            "line": result_line(record),
            "recipe": f"{recipe_line(record)} · {record.guardrail}",
            "warnings": " ".join(record.warnings),
        }


def _tile(entry: Entry) -> dict[str, Any]:
    recipe, poster = entry.record.recipe, None
    with suppress(OSError):
        poster = picture_uri(entry.poster.read_bytes())
    return {
        "name": entry.id,
        "title": recipe.prompt[:_TITLE_CHARACTERS],
        "src": poster,
        "badge": f"{recipe.frames / recipe.fps:.1f} s" if recipe.frames > 1 else "",
    }
