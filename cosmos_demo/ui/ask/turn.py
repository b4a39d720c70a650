"""One question and its reply, as the page draws them."""

import time
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cosmos_demo.backends.registry import backend_named
from cosmos_demo.events import Answer, Done, Event, Progress, Thought
from cosmos_demo.ui.markup import render_markdown
from cosmos_demo.units import count_of, format_clock
from cosmos_demo.workflows.evidence import Evidence
from cosmos_demo.workflows.outcome import Outcome
from cosmos_demo.workflows.report import ending_note, progress_text, speed_line


@dataclass
class Turn(Outcome):
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    running: bool = True
    progress: Progress | None = field(default_factory=lambda: Progress("Starting"))
    prompted: bool = False
    # If so, whatever the page draws meanwhile may slow the model down.
    on_cpu: bool = False
    thinking_since: float | None = None
    thought_seconds: float | None = None
    error: dict[str, str] | None = None

    def apply(self, event: Event) -> None:
        super().apply(event)
        match event:
            case Progress():
                self.progress = event
            case Thought(_, prompted):
                self.progress, self.prompted = None, prompted
                self.thinking_since = self.thinking_since or time.monotonic()
            case Answer():
                self.progress = None
                if self.thinking_since and self.thought_seconds is None:
                    earlier = self.request.resume.thinking_seconds if self.request.resume else 0
                    self.thought_seconds = earlier + time.monotonic() - self.thinking_since
            case Done():
                self.thought_seconds = event.draft.thinking_seconds

    @property
    def can_continue(self) -> bool:
        if self.done is None:
            return self.request.resume is not None
        # A server gives no tokens to go on from, and a scan's question is not kept.
        resumable = (
            backend_named(self.done.backend).traits.continues_replies and not self.request.scan
        )
        return resumable and self.done.finish != "complete"

    def view(self) -> dict[str, Any]:
        progress = self.progress if self.running else None
        return {
            "id": self.id,
            "question": self.request.title,
            "running": self.running,
            "onCpu": self.on_cpu,
            "status": progress_text(progress) if progress else "",
            "fraction": progress.fraction if progress else None,
            "reasoning": self.reasoning,
            "prompted": self.prompted,
            "title": self._thought_title(),
            "unfolded": not self.answer,
            # Finding the times is half the work, so it waits until the answer is whole.
            "answer": render_markdown(self.answer, None if self.running else self.span),
            "note": " ".join(filter(None, [*self.notes, *self._closing_notes()])),
            "error": self.error,
            "line": speed_line(self.done) if self.done else "",
            "canContinue": self.can_continue,
            **({} if self.running else self._evidence_view()),
        }

    @cached_property
    def _final_claims(self) -> Evidence:
        """Only for a turn that has ended, which is drawn again with every later one."""
        return self.claims()

    def _evidence_view(self) -> dict[str, Any]:
        claims, task = self._final_claims, self.request.task
        if claims.verdict and task:
            return {
                "verdict": {"text": claims.verdict, "against": claims.verdict != task.verdicts[0]}
            }
        if claims.moments and self.found:
            return {}  # The timeline has the scan's, so these stay in view.
        if claims.moments:
            return {"summary": f"{count_of(len(claims.moments), 'event')}, on the timeline."}
        if not claims:
            return {}
        at, facts = self.frame_times[0], claims.as_dict(self.span)
        names = dict.fromkeys(each.label for each in claims.boxes or claims.points if each.label)
        found = (
            count_of(len(claims.boxes), "object")
            if claims.boxes
            else count_of(len(claims.points), "point")
        )
        where = "" if self.is_picture else f" at {format_clock(at)}"
        listed = f": {', '.join(names)[:300]}" if names else ""
        lead = "A path of " if claims.is_path and not claims.boxes else ""
        return {
            "summary": f"{lead}{found}{where}{listed}.",
            "overlay": {
                "at": at,
                "isPath": claims.is_path,
                "boxes": facts["boxes"],
                "points": facts["points"],
            },
        }

    def _thought_title(self) -> str:
        if self.running and not self.answer:
            return "Thinking…"
        seconds = self.thought_seconds or 0
        return f"Thought for {seconds:.{0 if seconds >= 10 else 1}f} s"

    def _closing_notes(self) -> list[str]:
        if self.running:
            return []
        notes = [ending_note(self.done) if self.done else "" if self.error else "Stopped."]
        if self.scanned_until is not None:
            found = count_of(len(self.found), "event")
            notes.append(f"The scan found {found} up to {format_clock(self.scanned_until)}.")
        task = self.request.task
        if (
            task
            and task.shows in ("events", "boxes", "path")
            and self.answer
            and not self._final_claims
        ):
            notes.append("Nothing in this reply could be drawn, so it is shown as written.")
        return notes
