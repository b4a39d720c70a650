"""Ready-made questions whose answers can be checked against the clip."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from cosmos_demo.errors import UserError

Shows = Literal["text", "events", "boxes", "path", "yes or no", "choice", "safety"]


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    # `{focus}` is what the user typed, or else the task's own.
    prompt: str
    focus: str
    shows: Shows = "text"
    # How yes and no, a choice's options, or safe and unsafe are shown, in that order.
    verdicts: tuple[str, ...] = ()
    needs_video: bool = False
    # A JSON Schema that a local model's JSON is held to, so that no item is lost to its form.
    schema: str = ""
    # The first wording of a task that has been reworded, for the batches that were begun with it.
    earlier: "Task | None" = None

    @property
    def on_one_frame(self) -> bool:
        """The models have no form for places that move."""
        return self.shows in ("boxes", "path")


def _list_of(**fields: Any) -> str:
    item = {"type": "object", "properties": fields, "required": list(fields)}
    return json.dumps({"anyOf": [{"type": "array", "items": item}, item]})


def _coordinates(count: int) -> dict[str, Any]:
    number = {"type": "integer", "minimum": 0, "maximum": 1000}
    return {"type": "array", "items": number, "minItems": count, "maxItems": count}


_TEXT = {"type": "string"}
# The models write times as numbers or as a clock does, whichever they are asked for.
_CLOCK = r"^([0-9]{1,2}:)?([0-9]{1,3}:[0-5][0-9]|[0-9]{1,5})(\.[0-9]{1,3})?$"
_TIME = {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": _CLOCK}]}
EVENT_SCHEMA = _list_of(start=_TIME, end=_TIME, caption=_TEXT)
EVENT_FORM = (
    'Reply with a JSON list in time order. Each item has "start" and "end" in seconds, and a '
    'short "caption".'
)
_SCALE = "Both axes run from 0 to 1000, from the top left corner."
TASKS = {
    task.name: task
    for task in (
        Task(
            "caption",
            "Caption",
            "Describe {focus} in one paragraph.",
            "the scene and what happens in it",
        ),
        Task(
            "events",
            "Events",
            f"List {{focus}} in this video. {EVENT_FORM}",
            "the things that happen",
            "events",
            needs_video=True,
            schema=EVENT_SCHEMA,
        ),
        Task(
            "locate",
            "Locate objects",
            'Find {focus}. Reply with a JSON list in which each item has "bbox_2d" as '
            f'[x1, y1, x2, y2] and a "label". {_SCALE}',
            "the main objects",
            "boxes",
            schema=_list_of(bbox_2d=_coordinates(4), label=_TEXT),
        ),
        Task(
            "trajectory",
            "Trajectory",
            "Plan a path through this picture for this goal: {focus}. Reply with a JSON list of "
            f'waypoints in order, each with "point_2d" as [x, y] and a "label". {_SCALE}',
            "the robot, vehicle or person goes on with what it is doing",
            "path",
            schema=_list_of(point_2d=_coordinates(2), label=_TEXT),
        ),
        Task(
            "next-action",
            "Next action",
            "What is the one thing that {focus} should do next? Name it, and say why.",
            "the main actor",
        ),
        Task(
            "safe",
            "Is it safe?",
            # Never a yes or a no, which could as well answer a question typed as the focus.
            'Consider this: {focus}. Is the situation safe or unsafe? Begin with "The situation '
            'is", then name any hazard that you can see. If you cannot tell, say so.',
            "what is shown here",
            "safety",
            ("Safe", "Not safe"),
            earlier=Task(
                "safe",
                "Is it safe?",
                "Is this safe: {focus}? Begin with yes or no, then name any hazard that you can "
                "see.",
                "what is shown here",
                "yes or no",
                ("Safe", "Not safe"),
            ),
        ),
        Task(
            "plausible",
            "Is it plausible?",
            "Could {focus} happen in the real world? Judge only the physics: solidity, gravity, "
            "momentum, and things staying what and where they are.\n(A) Possible\n(B) Impossible\n"
            "Begin with the letter.",
            "what is shown here",
            "choice",
            ("Possible", "Impossible"),
        ),
    )
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise UserError(f"There is no task called {name[:40]!r}.", f"Use {', '.join(TASKS)}.")
    return TASKS[name]
