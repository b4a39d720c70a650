"""What `static/drive.js` draws: the futures on screen, the map, and the visitor's other drives."""

import math
from contextlib import suppress

from cosmos_demo.errors import UserError
from cosmos_demo.profiles import Profile
from cosmos_demo.results.drives import Drive, Drives, Opinion, Step
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.credits import made_by
from cosmos_demo.ui.failures import shown_text
from cosmos_demo.ui.markup import file_url, picture_uri
from cosmos_demo.ui.visits import Visit
from cosmos_demo.units import count_of
from cosmos_demo.workflows.report import reasoner_name, recipe_line

_DRIVES_A_PAGE = 6
_PURPOSE = "drive"
_TITLES = {"ahead": "Ahead", "left": "Left", "right": "Right", "reverse": "Reverse"}
_WIDENED = "Your path bent more sharply than it can turn, so it took the nearest curve."


def drive_view(drive: Drive, message: Message, visit: Visit, profile: Profile) -> Message:
    """With no `at` that it has, the newest step. Another from the same place is shown beside it."""
    steps, at = drive.steps(), message.get("at")
    if not (isinstance(at, str) and at in ("", *steps)):
        at = next(reversed(steps), "")
    others = [
        name for name in steps if at and name != at and steps[name].parent == steps[at].parent
    ]
    beside = message["beside"] if message.get("beside") in others else "".join(others[-1:])
    shown = sorted(filter(None, (at, beside)))
    opinion = drive.opinion(*shown) if beside else None
    lost = len(drive.gallery.ids()) - len(steps)
    return {
        "id": drive.id,
        "title": drive.scene.title,
        "miniatureKnows": drive.scene.miniature_knows,
        "at": at,
        "beside": beside,
        "route": drive.route(at),
        "picture": file_url(visit.servable(drive.picture_at(at), _PURPOSE)),
        "futures": [_future(drive, name, steps[name], visit, profile) for name in shown],
        "opinion": opinion and _opinion(opinion, [_title(steps[name]) for name in shown]),
        "steps": _on_the_map(steps),
        "note": f"Damaged, or from a newer version: {count_of(lost, 'move')}." if lost else "",
    }


def recent_drives(drives: Drives, pages: int) -> Message:
    """Only those with a move."""
    tiles: list[Message] = []
    for name in drives.ids():
        with suppress(UserError, OSError):
            drive = drives.get(name)
            if moves := drive.gallery.ids():
                if len(tiles) == pages * _DRIVES_A_PAGE:
                    return {"tiles": tiles, "more": True}
                poster = picture_uri(drive.gallery.get(moves[0]).poster.read_bytes())
                badge = count_of(len(moves), "move")
                tiles.append(
                    {"id": name, "title": drive.scene.title, "src": poster, "badge": badge}
                )
    return {"tiles": tiles, "more": False}


def _title(step: Step) -> str:
    return _TITLES.get(step.move, "Your path")


def _future(drive: Drive, name: str, step: Step, visit: Visit, profile: Profile) -> Message:
    entry = drive.gallery.get(name)
    record, credit = entry.record, made_by(entry.record)
    warnings = (shown_text(each, profile) for each in record.warnings if not record.miniature)
    return {
        "id": name,
        "title": _title(step),
        "url": file_url(visit.servable(entry.file, _PURPOSE)),
        "poster": file_url(visit.servable(drive.picture_at(step.parent), _PURPOSE)),
        "seconds": record.recipe.frames / record.recipe.fps,
        "miniature": record.miniature,
        "line": credit["line"],
        "details": f"{credit['details']} · {recipe_line(record)} · {record.guardrail}",
        "note": " ".join(filter(None, [_WIDENED * step.is_widened, *warnings])),
    }


def _opinion(opinion: Opinion, titles: list[str]) -> Message:
    judge = reasoner_name(opinion.judge, stand_in=opinion.stand_in)
    not_cosmos = " It is not Cosmos." * opinion.stand_in
    if opinion.safer in ("A", "B"):
        index = "AB".index(opinion.safer)
        return {
            "safer": index,
            "headline": f"{opinion.safer} ({titles[index].lower()}) looks safer",
            "reason": opinion.reason,
            "credit": f"In the opinion of {judge}.{not_cosmos}",
        }
    why = "contradicted itself" if opinion.safer == "inconsistent" else "did not pick one"
    return {"headline": "No verdict", "credit": f"{judge} {why}.{not_cosmos}"}


def _on_the_map(steps: dict[str, Step]) -> list[Message]:
    """Each step's line, in metres to the right of and ahead of the drive's start."""
    ends, drawn = {"": (0.0, 0.0, 0.0)}, []
    for name, step in steps.items():
        x, y, heading = ends[step.parent]
        sin, cos = math.sin(heading), math.cos(heading)
        line = [
            (round(x + right * cos + ahead * sin, 2), round(y + ahead * cos - right * sin, 2))
            for right, ahead in ((0, 0), *step.track)
        ]
        ends[name] = (*line[-1], heading + step.turned)
        drawn.append(
            {
                "id": name,
                "parent": step.parent,
                "move": step.move,
                "title": _title(step),
                "model": step.model,
                "preset": step.preset,
                "line": line,
                "degrees": round(math.degrees(ends[name][2]), 1),
            }
        )
    return drawn
