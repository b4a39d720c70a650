"""All that came of one question, gathered from its events for any face to show."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from cosmos_demo.answers import Moment
from cosmos_demo.answers.schema import InvalidAnswer
from cosmos_demo.events import Answer, Done, Event, Found, Note, Sampled, Thought
from cosmos_demo.media import Clip
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.workflows.ask import AskRequest, data_in
from cosmos_demo.workflows.clips import view_names
from cosmos_demo.workflows.evidence import Evidence, Span, evidence_in
from cosmos_demo.workflows.report import moment_line, reply_record

# Frames further apart than this miss whole actions.
_WIDEST_GAP_SECONDS = 1.0


@dataclass
class Outcome:
    request: AskRequest
    reasoning: str = ""
    answer: str = ""
    done: Done | None = None
    notes: tuple[str, ...] = ()
    clip_warnings: tuple[str, ...] = ()
    frame_times: tuple[float, ...] = ()
    duration: float = 0.0
    is_picture: bool = False
    found: list[Moment] = field(default_factory=list)
    scanned_until: float | None = None
    # The problem that ended it, if one did.
    failure: str = ""

    def apply(self, event: Event) -> None:
        match event:
            case Sampled(clip):
                self.frame_times, self.duration = tuple(clip.times), clip.duration
                self.is_picture = clip.is_picture
                gaps = "" if self.request.scan else thinning_note(clip)
                self.clip_warnings = (*clip.warnings, *filter(None, [gaps]))
            case Note(text) if text not in self.notes:
                self.notes += (text,)
            case Found(moments, until):
                self.found += moments
                self.scanned_until = until
            case Thought(text):
                self.reasoning += text
            case Answer(text):
                self.answer += text
            case Done():
                self.done, self.reasoning, self.answer = event, event.reasoning, event.answer

    @property
    def exchange(self) -> Exchange:
        """For the next question's history. That one sees the whole clip, so a frame is named."""
        prompt = self.request.prompt
        if self.request.on_one_frame and not self.is_picture and self.frame_times:
            prompt = f"In the frame at {self.frame_times[0]:.1f} seconds: {prompt}"
        return Exchange(prompt, self.answer)

    @property
    def data(self) -> Any:
        """The answer's value, if there is a schema and the whole answer fits it. Else None."""
        if self.done and (schema := self.request.options.schema):
            with suppress(InvalidAnswer):
                return data_in(self.done, schema)
        return None

    @property
    def span(self) -> Span:
        if self.request.on_one_frame:
            return Span(self.duration)
        return Span(self.duration, self.request.start, self.request.end)

    def claims(self) -> Evidence:
        """What the answer itself gives."""
        request = self.request
        # With several views, nothing says which one a box is on.
        one_frame = len(self.frame_times) == 1 and not request.also
        asked = f"{request.question}\n{request.options.system or ''}"
        found = evidence_in(self.answer, request.task, one_frame=one_frame, question=asked)
        # A task's verdict comes first. Any other may be in the part that was cut off.
        cut_off = self.done is not None and self.done.finish != "complete"
        return replace(found, verdict="") if cut_off and not request.task else found

    def evidence(self) -> Evidence:
        claims = self.claims()
        return replace(claims, moments=tuple(self.found) or claims.moments)

    def time_warnings(self) -> list[str]:
        """One for each event that the answer places outside what the model was shown."""
        flagged = ((self.span.flag(each.start, each.end), each) for each in self.claims().moments)
        return [f"{flag.capitalize()}: {moment_line(each)}" for flag, each in flagged if flag]

    def record(self) -> dict[str, Any]:
        """The form of `ask --json`, `/ask`, `batch` and an export."""
        request, warnings = (
            self.request,
            (*self.clip_warnings, *self.notes, *filter(None, [self.failure])),
        )
        if self.done:
            reply = reply_record(request.title, self.done, warnings)
        else:
            reply = {
                "question": request.title,
                "reasoning": self.reasoning,
                "answer": self.answer,
                "finish": "failed" if self.failure else "stopped",
                "frame_times": [round(time, 3) for time in self.frame_times],
                "warnings": list(warnings),
            }
        return reply | {
            "task": request.task and request.task.name,
            "duration": round(self.duration, 3),
            "scanned_until": self.scanned_until,
            **self.evidence().as_dict(self.span),
            "data": self.data,
            "also": view_names((request.media, *request.also))[1:],
        }


def thinning_note(clip: Clip) -> str:
    gap = (clip.times[-1] - clip.times[0]) / max(1, len(clip.times) - 1)
    if not clip.thinned or gap <= _WIDEST_GAP_SECONDS:
        return ""
    return f"The model sees one frame every {gap:.1f} s, and can miss what happens between them."
