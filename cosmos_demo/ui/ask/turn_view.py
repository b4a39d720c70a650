"""A turn as `static/transcript.js` draws it."""

import json
from typing import Any

from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.credits import answer_seconds
from cosmos_demo.ui.markup import render_code, render_markdown
from cosmos_demo.units import count_of, format_duration
from cosmos_demo.workflows.report import progress_text, speed_line
from cosmos_demo.workflows.summary import closing_notes, findings, has_timeline, scope, verdict

_PROMPTED = "Its reasoning is prompted: it cannot think, so it is asked to describe the scene."
_NO_BREAK = "\xa0"


def turn_view(turn: Turn) -> dict[str, Any]:
    # Read once: the turn's own thread may end it at any moment.
    running, progress, task = turn.running, turn.progress, turn.request.task
    claims = turn.claims()
    facts = turn.evidence().as_dict(turn.span)
    places = {"isPath": claims.is_path, "boxes": facts["boxes"], "points": facts["points"]}
    return {
        "row": f"{turn.question_id} {turn.attempt}",
        "question": turn.request.title,
        "scope": scope(turn),
        "side": turn.side,
        "model": turn.model_name,
        "running": running,
        "status": progress_text(progress) if progress else "",
        "fraction": progress.fraction if progress else None,
        "reasoning": turn.reasoning,
        "title": _thought_title(turn),
        "unfolded": not turn.answer,
        "answer": _answer_html(turn, running=running),
        "verdict": verdict(turn),
        "against": bool(task and claims.verdict in task.verdicts[1:]),
        "findings": "" if running else findings(turn),
        "overlay": places | {"at": turn.frame_times[0]} if claims.boxes or claims.points else None,
        "events": facts["events"],
        "eventsTitle": _events_title(turn, len(facts["events"]), running=running),
        "scanned": turn.scanned_until and [turn.request.start, turn.scanned_until],
        "note": " ".join([*turn.notes, *([] if running else closing_notes(turn))]),
        "error": {"problem": turn.failure, "remedy": turn.remedy} if turn.failure else None,
        "line": _plain_line(turn),
        "details": _details(turn),
        "canContinue": turn.can_continue,
    }


def _answer_html(turn: Turn, *, running: bool) -> str:
    if turn.request.options.schema and turn.answer:
        data = None if running else turn.data
        laid_out = turn.answer if data is None else json.dumps(data, indent=2, ensure_ascii=False)
        return render_code(laid_out)
    # Finding the times is half the work, so it waits until the answer is whole.
    return render_markdown(turn.answer, None if running else turn.span)


def _thought_title(turn: Turn) -> str:
    if turn.running and not turn.answer:
        return "Describing the scene first…" if turn.prompted else "Thinking…"
    did = "Described the scene" if turn.prompted else "Thought"
    return f"{did} for {format_duration(turn.thought_seconds)}" if turn.thought_seconds else did


def _events_title(turn: Turn, count: int, *, running: bool) -> str:
    """Empty for a turn that has nothing to say about the timeline."""
    if running and turn.request.scan:
        return f"{count_of(count, 'event') if count else 'No events'} so far"
    if running or not has_timeline(turn):
        return ""
    if count:
        return count_of(count, "event")
    return "No events" if turn.request.scan or findings(turn) else "No events could be read"


def _plain_line(turn: Turn) -> str:
    done, request = turn.done, turn.request
    parts = [] if turn.side else [turn.model_name]
    # A scan's windows, and the first part of a reply that went on, are not in these figures.
    if done and turn.is_complete and not (request.scan or request.resume):
        took = format_duration(answer_seconds(done)).replace(" ", _NO_BREAK)
        # Reading the clip can be most of the time, so the other side would look slower than it is.
        head_start = ", with the clip already read" if turn.side and done.cached_tokens else ""
        parts.append(f"answered in {took}{head_start}")
    if done and done.tokens_per_second and turn.side:
        parts.append(f"{done.tokens_per_second:.1f} tokens/s")
    return " · ".join(filter(None, parts))


def _details(turn: Turn) -> str:
    if turn.done is None:
        return ""
    seen = "" if turn.is_picture else f"It saw {count_of(len(turn.frame_times), 'frame')}."
    system = turn.request.options.system
    parts = [f"{speed_line(turn.done)}.", seen, _PROMPTED if turn.prompted else ""]
    return " ".join(filter(None, [*parts, system and f"System prompt: {system}"]))
