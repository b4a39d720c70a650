"""The stored form of a turn. A field that is added later needs a default."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cosmos_demo.answers import Moment
from cosmos_demo.answers.schema import Schema
from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.events import Done, Draft
from cosmos_demo.results.conversations import ConversationFolder
from cosmos_demo.ui.ask.turn import Side, Turn
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.evidence import Evidence


@dataclass
class _Asked:
    question: str
    task: str | None
    start: float
    end: float | None
    scan: bool
    also: tuple[str, ...]
    # `AskOptions`, with the schema as its text.
    options: dict[str, Any]


@dataclass
class _Replied:
    """These have the names of `Turn`'s fields."""

    question_id: str
    attempt: int
    side: Side
    model_name: str
    running: bool
    reasoning: str
    answer: str
    done: Done | None
    prompted: bool
    thought_seconds: float | None
    notes: tuple[str, ...]
    clip_warnings: tuple[str, ...]
    frame_times: tuple[float, ...]
    duration: float
    is_picture: bool
    found: list[Moment]
    scanned_until: float | None
    final_claims: Evidence | None
    failure: str
    remedy: str


_ASKED, _REPLIED = TypeAdapter(_Asked), TypeAdapter(_Replied)


def write_turn(folder: ConversationFolder, turn: Turn) -> None:
    request, schema = turn.request, turn.request.options.schema
    asked = _Asked(
        request.question,
        request.task.name if request.task else None,
        request.start,
        request.end,
        request.scan,
        tuple(folder.relative(each) for each in request.also if isinstance(each, Path)),
        vars(request.options) | {"schema": schema and schema.text},
    )
    replied = _Replied(**{each.name: getattr(turn, each.name) for each in fields(_Replied)})
    if turn.done and turn.done.finish == "complete":  # Its tokens are only for going on.
        draft = Draft(thinking_seconds=turn.done.draft.thinking_seconds)
        replied.done = replace(turn.done, draft=draft)
    folder.write_turn(turn.id, asdict(asked) | asdict(replied))


def read_turn(folder: ConversationFolder, turn_id: str, media: Path) -> Turn:
    """Raises `OSError`, `ValueError` or `UserError` if it cannot be read."""
    stored = folder.read_turn(turn_id)
    asked, replied = _ASKED.validate_python(stored), _REPLIED.validate_python(stored)
    options = {name: value for name, value in asked.options.items() if name in vars(AskOptions())}
    if options.get("schema"):
        options["schema"] = Schema(options["schema"])
    request = AskRequest(
        media,
        asked.question,
        AskOptions(**options),
        task=task_named(asked.task) if asked.task else None,
        start=asked.start,
        end=asked.end,
        scan=asked.scan,
        also=tuple(folder.path / each for each in asked.also),
    )
    turn = Turn(request, id=turn_id, progress=None, **vars(replied))
    if turn.running:
        turn.failure = "The app was closed before this answer had ended."
        turn.end()
    return turn
