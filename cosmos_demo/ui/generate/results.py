"""What `static/generate_results.js` draws: a result, those made with it, and the gallery."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.events import Saved, Take
from cosmos_demo.recipe import parse_structured
from cosmos_demo.results import Entry, Gallery, Record
from cosmos_demo.results.group import Membership
from cosmos_demo.ui.calls import Message, number_in
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure, shown_text
from cosmos_demo.ui.generate.form import fits_form
from cosmos_demo.ui.markup import file_url, picture_uri
from cosmos_demo.ui.models import precision_words
from cosmos_demo.ui.visits import Visit
from cosmos_demo.units import count_of, format_bytes, format_duration
from cosmos_demo.workflows.best_of import places, ranking_sentence
from cosmos_demo.workflows.recipes import shown_size
from cosmos_demo.workflows.report import recipe_line, result_line, score_line

_RESULTS_A_PAGE = 12
_TITLE_CHARACTERS = 120
_NAME_CHARACTERS = 40
_UNKNOWN = "Not reported"


@dataclass
class Results:
    app: App

    def show_results(self, message: Message, request: gr.Request) -> Message:
        """The result that is `current`, unless it is to be deleted, and `pages` of the gallery."""
        gallery, visit = self.app.galleries.of(request), self.app.visits.of_visitor(request)
        view: Message = {}
        try:
            if name := message.get("current"):
                entry = gallery.get(name)
                if message.get("delete"):
                    served = visit.servable(entry.file, name=download_name(entry))
                    gallery.delete(name)
                    served.unlink(missing_ok=True)
                else:
                    view["result"] = self._result(entry, visit)
                    view |= self._made_with(entry, gallery, visit)
                    view |= {} if "comparison" in view else _side_files(entry, visit)
        except UserError as error:
            view["error"] = describe_failure(error, self.app.profile)
        return view | {"gallery": _listing(gallery, max(1, number_in(message, "pages")))}

    def _result(self, entry: Entry, visit: Visit) -> Message:
        record, name = entry.record, download_name(entry)
        warnings = (shown_text(each, self.app.profile) for each in record.warnings)
        return {
            "id": entry.id,
            "url": file_url(visit.servable(entry.file, name=name)),
            "fileName": name,
            "picture": record.recipe.frames == 1,
            "sound": record.recipe.sound,
            "fitsForm": fits_form(record.recipe),
            "prompt": record.recipe.prompt,
            "model": _model_name(record),
            "maker": f"Made by {_model_name(record)} in {format_duration(record.seconds)}",
            "engine": result_line(record),
            "recipe": f"{recipe_line(record)} · {record.guardrail}",
            "warnings": " ".join(filter(None, warnings)),
        }

    def _made_with(self, entry: Entry, gallery: Gallery, visit: Visit) -> Message:
        """Those that have been deleted since are left out."""
        if (own := entry.membership()) is None:
            return {}
        members = []
        for name in own.members:
            with suppress(UserError):
                member = gallery.get(name)
                members.append((member, member.membership() or Membership(own.kind, ())))
        if own.kind == "takes":
            return {"ranking": self._ranking(members, own)}
        if len(members) < 2:
            return {}
        sides = [self._result(member, visit) for member, _ in members]
        return {"comparison": _comparison([member.record for member, _ in members], sides)}

    def _ranking(self, members: list[tuple[Entry, Membership]], own: Membership) -> Message:
        takes = [
            Take(Saved(entry.file, entry.record), scores.physics, scores.following, scores.critique)
            for entry, scores in members
        ]
        rows = [
            _tile(entry)
            | {
                "place": str(place or "–"),
                "scores": score_line(take),
                "seed": f"Seed {entry.record.recipe.seed}",
                "critique": self._critique(take),
            }
            for (entry, _), take, place in zip(members, takes, places(takes), strict=True)
        ]
        sentence = (
            ranking_sentence(takes, own.judge) if len(takes) > 1 else f"Scored by {own.judge}."
        )
        if gone := len(own.members) - len(members):
            sentence += f" {count_of(gone, 'other take')} {'are' if gone > 1 else 'is'} gone."
        return {"sentence": sentence, "takes": rows}

    def _critique(self, take: Take) -> str:
        if not take.critique:
            return "The judge said nothing."
        if take.physics or take.following:
            return take.critique
        # It may be the error that the judge met.
        return shown_text(take.critique, self.app.profile) or "It could not be judged."


def _side_files(entry: Entry, visit: Visit) -> Message:
    """A restyled clip's source and controls, or the actions of a result that has them."""

    def url(file: Path, name: str | None = None) -> str:
        return file_url(visit.servable(file, "beside a result", name))

    clips = {"Source": entry.source} | {
        f"Control: {CONTROLS[name].title.lower()}": file
        for name, file in entry.control_files.items()
    }
    companions: list[Message] = [
        {"title": title, "url": url(file)} for title, file in clips.items() if file
    ]
    if not (entry.plot and entry.actions_file):
        return {"companions": companions}
    is_given = not MODES[entry.record.recipe.mode].predicts_actions
    title = "The actions that it was given" if is_given else "The actions that it predicted"
    name = str(Path(download_name(entry)).with_suffix(".actions.json"))
    return {
        "companions": [{"title": title, "url": url(entry.plot), "picture": True}],
        "actions": {"url": url(entry.actions_file, name), "fileName": name},
    }


def download_name(entry: Entry) -> str:
    """Such as a-red-ball-bounces-pocket-seed-12.mp4."""
    record = entry.record
    subject = record.recipe.prompt
    with suppress(UserError):
        subject = _strings_in(parse_structured(subject)) or subject
    parts = (_slug(subject), _slug(record.model_name), f"seed-{record.recipe.seed}")
    return "-".join(filter(None, parts)) + entry.file.suffix


def _strings_in(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_strings_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def _slug(text: str) -> str:
    """At most 80 bytes, since a file's name has room for 255."""
    slug = "-".join(re.findall(r"[^\W_]+", text.lower()))
    if len(slug) > _NAME_CHARACTERS:
        slug = slug[: _NAME_CHARACTERS + 1].rsplit("-", 1)[0]
    return slug.encode()[: 2 * _NAME_CHARACTERS].decode(errors="ignore")


def _comparison(records: list[Record], sides: list[Message]) -> Message:
    measures: dict[str, Callable[[Record], object]] = {
        "Time": lambda record: format_duration(record.seconds),
        "Model’s memory": lambda record: record.held_bytes and format_bytes(record.held_bytes),
        "Peak GPU memory": lambda record: record.peak_bytes and format_bytes(record.peak_bytes),
        "Weights": lambda record: (
            record.precision and f"{precision_words(record.precision)} ({record.precision.upper()})"
        ),
    }
    settings: dict[str, Callable[[Record], object]] = {
        "Size": lambda record: shown_size((record.recipe.width, record.recipe.height)),
        "Frames": lambda record: record.recipe.frames,
        "Frames a second": lambda record: f"{record.recipe.fps:g}",
        "Steps": lambda record: record.recipe.steps,
        "Guidance": lambda record: f"{record.recipe.guidance:g}",
        "Shift": lambda record: f"{record.recipe.shift:g}",
        "Negative prompt": lambda record: "Yes" if record.recipe.negative_prompt else "None",
    }
    unlike = {name: read for name, read in settings.items() if len(set(map(read, records))) > 1}
    rows = [
        [name, *(str(value or _UNKNOWN) for value in map(read, records))]
        for name, read in (measures | unlike).items()
        if any(map(read, records))
    ]
    sentence = (
        "The same prompt and seed, but the models’ presets differ, so the work was not the same."
        if unlike
        else "The same prompt, seed and settings."
    )
    return {"sides": sides, "rows": rows, "sentence": f"{sentence} Times leave out loading."}


def _listing(gallery: Gallery, pages: int) -> Message:
    ids, tiles = gallery.ids(), []
    listed = ids[: pages * _RESULTS_A_PAGE]
    for entry_id in listed:
        with suppress(UserError):
            tiles.append(_tile(gallery.get(entry_id)))
    unreadable = len(listed) - len(tiles)
    note = f"Damaged, or from a newer version, and left alone: {count_of(unreadable, 'result')}."
    return {"tiles": tiles, "more": len(ids) > len(listed), "note": note if unreadable else ""}


def _tile(entry: Entry) -> Message:
    recipe, poster = entry.record.recipe, None
    with suppress(OSError):
        poster = picture_uri(entry.poster.read_bytes())
    return {
        "name": entry.id,
        "title": recipe.prompt[:_TITLE_CHARACTERS],
        "src": poster,
        "badge": f"{recipe.frames / recipe.fps:.1f} s" if recipe.frames > 1 else "",
    }


def _model_name(record: Record) -> str:
    return f"{record.model_name} (miniature)" if record.miniature else record.model_name
