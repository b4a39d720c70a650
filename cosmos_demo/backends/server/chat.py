"""Ask a server a question, and stream its reply."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from cosmos_demo.backends.server.chat_media import Media, encode_views, encodings_for
from cosmos_demo.backends.server.chat_reply import ChatReply
from cosmos_demo.backends.server.chat_request import chat_request
from cosmos_demo.backends.server.chat_stream import stream_reply
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import Dialect, Encoding
from cosmos_demo.backends.server.faults import Fault, Rejected
from cosmos_demo.catalog.reasoners import Reasoner, Thinking
from cosmos_demo.catalog.served import is_cosmos_family
from cosmos_demo.errors import Stopped
from cosmos_demo.events import Done, Draft, Finish, Progress
from cosmos_demo.memo import Memo
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.done import done_event
from cosmos_demo.models.reasoners.job import THINKING_SHARE, ReasonJob
from cosmos_demo.run import RunContext

_TRUST_FLAG = "--trust-request-mm-kwargs"
# A count this far under the estimate is not a matter of rounding.
_LEAST_SHARE_COUNTED = 0.85
# A conversation sends its clip with every question.
_ENCODED: Memo[Media] = Memo(8)


@dataclass(frozen=True)
class Refusals:
    """What a server has refused for one model, so that it is not sent again."""

    # Each with its number of views, since a server may take one video and not two.
    encodings: set[tuple[Encoding, int]] = field(default_factory=set)
    # By their hashes.
    schemas: set[int] = field(default_factory=set)
    # Set once it has applied a schema from the first token, which leaves no room to think.
    thought_before_schema: threading.Event = field(default_factory=threading.Event)
    # Taken, and never released, by the one request that tells the user.
    explained: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Chat:
    connection: Connection
    dialect: Dialect
    model: Reasoner
    plan: Plan
    device: str
    refusals: Refusals = field(default_factory=Refusals)

    def answer(self, job: ReasonJob, run: RunContext) -> None:
        """After Stop or a fault, the text so far still comes as a `Done`."""
        started, thinking = time.perf_counter(), self.model.family.thinking
        # Leading a stand-in to think means writing the start of its reply, which servers refuse.
        job = replace(job, think=job.think and thinking is not Thinking.PROMPTED)
        reply = ChatReply(
            run.emit, think=job.think, opened=job.think and thinking is Thinking.TEMPLATE
        )
        if job.schema and job.schema.amid_text:
            job = replace(job, schema=None)  # `response_format` would forbid the words.
        run.emit(Progress("Asking the server"))
        try:
            if job.schema and job.think and thinking is not Thinking.OWN:
                self._think_then_fit(job, reply, run)
            else:
                self._ask(job, reply, partial(_overdue, job, reply), run)
                if reply.finish != "complete" and _overdue(job, reply):
                    self._conclude(job, reply, run)
        except (Stopped, Fault) as ending:
            stopped = isinstance(ending, Stopped)
            if reply.pieces:
                run.emit(self._done(job, reply, "stopped" if stopped else "failed", started))
            if not (stopped and reply.pieces):
                raise
        else:
            run.emit(self._done(job, reply, reply.finish or "complete", started))

    def _think_then_fit(self, job: ReasonJob, reply: ChatReply, run: RunContext) -> None:
        """In one request if the server's reasoning parser holds the schema back, or else in two."""
        overdue, refused = partial(_overdue, job, reply), self.refusals.thought_before_schema
        if not refused.is_set():
            reply.awaits_thought = True
            self._ask(job, reply, lambda: reply.skipped_thought or overdue(), run)
            if not reply.skipped_thought:
                if not reply.splitter.answer:
                    self._conclude(job, reply, run)
                return
            refused.set()
        reply.skipped_thought, reply.thought_only, reply.finish = False, True, None
        free = replace(job, schema=None)
        self._ask(free, reply, lambda: bool(reply.splitter.answer) or overdue(), run)
        self._conclude(job, reply, run)

    def _conclude(self, job: ReasonJob, reply: ChatReply, run: RunContext) -> None:
        """A server cannot be made to close a thought, so it is asked again with that thought."""
        reply.close_thought()
        notes = f"Your notes so far:\n{reply.splitter.reasoning}\n\nNow give just your answer."
        question = f"{job.question}\n\n{notes}" if reply.splitter.reasoning else job.question
        self._ask(replace(job, think=False, question=question), reply, lambda: False, run)

    def _ask(
        self, job: ReasonJob, reply: ChatReply, enough: Callable[[], bool], run: RunContext
    ) -> None:
        """With the schema, unless the server takes the request only without it."""
        before, refusal = reply.pieces, ""
        if job.schema and hash(job.schema) not in self.refusals.schemas:
            try:
                self._send(job, reply, enough, run)
                return
            except Rejected as fault:
                if reply.pieces > before:
                    raise
                refusal = fault.problem
        reply.awaits_thought = False
        self._send(replace(job, schema=None), reply, enough, run)
        if refusal:
            self.refusals.schemas.add(hash(job.schema))
            run.note(f"{refusal} So answers are checked against the schema, but not held to it.")

    def _send(
        self, job: ReasonJob, reply: ChatReply, enough: Callable[[], bool], run: RunContext
    ) -> None:
        """Tries each encoding of the clip, until the server accepts one."""
        family, before, views = self.model.family, reply.pieces, job.views
        refused = self.refusals.encodings
        # The last one is always tried: there is nothing else to send.
        *better, last = encodings_for(views, family, self.dialect)
        encodings = [each for each in better if (each, len(views)) not in refused] + [last]
        rejected: dict[Encoding, Rejected] = {}
        for encoding in encodings:
            media = _ENCODED.get(
                (job.clip_key, family, encoding),
                partial(encode_views, views, family, encoding),
                run.stop,
            )
            request = chat_request(self.model, self.dialect, job, media)
            attempt = partial(stream_reply, self.connection, request, reply, enough)
            asking = self.connection.retrying(attempt, run.emit, lambda: reply.pieces == before)
            try:
                self.connection.wait_for(asking, run.stop)
                break
            except Rejected as fault:
                if encoding is last or reply.pieces > before:
                    raise Rejected(
                        fault.problem, _flag_advice(rejected) or fault.remedy, status=fault.status
                    ) from None
                rejected[encoding] = fault
        # Only now is it known that the encoding was at fault, and not the rest of the request.
        refused.update((each, len(views)) for each in rejected)
        if job.frame_count > len(views) and is_cosmos_family(family):
            self._advise_once(rejected, run)
        if 0 < reply.count("prompt_tokens") < _LEAST_SHARE_COUNTED * media.tokens:
            run.note(
                f"{self.connection.address.label} counted far fewer tokens than these frames "
                f"come to, so it dropped or shrank some. {self.dialect.lost_frames_advice}"
            )

    def _advise_once(self, rejected: dict[Encoding, Rejected], run: RunContext) -> None:
        reasons = (fault.problem for fault in rejected.values())
        advice = _flag_advice(rejected) or next(reasons, self.dialect.video_advice)
        if advice and self.refusals.explained.acquire(blocking=False):
            run.note(
                "The frames go to the server as separate pictures, which show the model less "
                f"detail than a video does. {advice}"
            )

    def _done(self, job: ReasonJob, reply: ChatReply, finish: Finish, started: float) -> Done:
        reply.conclude()
        return done_event(
            self,
            job,
            reply.splitter,
            finish,
            Draft(thinking_seconds=reply.thinking_seconds),
            prompt_tokens=reply.count("prompt_tokens"),
            cached_tokens=reply.count("cached_tokens"),
            new_tokens=reply.written,
            times=(started, reply.first_at, reply.last_at),
        )


def _flag_advice(rejected: dict[Encoding, Rejected]) -> str:
    needs_flag = any(_TRUST_FLAG in fault.problem for fault in rejected.values())
    return f"Start vLLM with {_TRUST_FLAG} to let it take video." if needs_flag else ""


def _overdue(job: ReasonJob, reply: ChatReply) -> bool:
    """Whether a thought has had its time, or the tokens that an answer can spare."""
    if not ((job.think_seconds or job.schema) and reply.splitter.thinking):
        return False
    spent = reply.finish == "length" or reply.pieces >= THINKING_SHARE * job.max_tokens
    return spent or reply.thinking_seconds >= (job.think_seconds or math.inf)
