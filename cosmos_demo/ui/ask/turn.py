"""One question and one model's reply to it, with all that is needed to show it again."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal

from cosmos_demo.backends.registry import backend_named
from cosmos_demo.events import Answer, Done, Event, Found, Progress, Thought
from cosmos_demo.results.conversations import new_id
from cosmos_demo.workflows.evidence import Evidence
from cosmos_demo.workflows.outcome import Outcome

Side = Literal["", "A", "B"]


@dataclass
class Turn(Outcome):
    """Its request has no history: that is gathered from the conversation when it runs."""

    id: str = field(default_factory=new_id)
    # Shared by a question's retries, and by the two sides of a comparison.
    question_id: str = field(default_factory=new_id)
    attempt: int = 0
    side: Side = ""
    model_name: str = ""
    running: bool = True
    prompted: bool = False
    thought_seconds: float | None = None
    remedy: str = ""
    # Kept once it has ended, so that a later version's parsers do not change what it showed.
    final_claims: Evidence | None = None

    progress: Progress | None = field(default_factory=lambda: Progress("Starting"))
    thinking_since: float | None = None
    # Counts its changes.
    revision: int = 0
    # While a reply that goes on has not begun to arrive, the old one stays.
    is_replacing: bool = False

    def apply(self, event: Event) -> None:
        if self.is_replacing and isinstance(event, Thought | Answer | Done):
            self.reasoning, self.answer, self.done, self.is_replacing = "", "", None, False
            self.thinking_since = self.thought_seconds = None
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
        self.revision += 1

    def end(self) -> None:
        self.final_claims, self.progress, self.running = super().claims(), None, False
        self.revision += 1

    def claims(self) -> Evidence:
        """A reply that is still being written is not parsed yet."""
        return self.final_claims or Evidence()

    @property
    def is_complete(self) -> bool:
        done = self.done
        return bool(done and done.finish == "complete" and done.answer and not self.failure)

    @property
    def can_continue(self) -> bool:
        if self.running or (self.done and self.done.finish == "complete"):
            return False
        if self.request.scan:
            return self.scanned_until is not None
        # A server gives no tokens to go on from.
        return self.done is not None and backend_named(self.done.backend).traits.continues_replies

    def go_on(self, max_tokens: int | None) -> None:
        """With the model and the frames that it began with. A scan's answer is written afresh."""
        request = replace(
            self.request, options=replace(self.request.options, max_tokens=max_tokens)
        )
        if self.request.scan and self.scanned_until is not None:
            self.request = replace(request, scanned=Found(tuple(self.found), self.scanned_until))
        else:
            self.request = replace(request, resume=self.done.draft if self.done else None)
        self.failure, self.remedy, self.final_claims = "", "", None
        self.progress, self.is_replacing, self.running = Progress("Starting"), True, True
        self.revision += 1
