"""Ask a server a question, and stream its reply."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import openai

from cosmos_demo.backends.server.chat_reply import ChatReply
from cosmos_demo.backends.server.chat_request import chat_request
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import Dialect, Fields
from cosmos_demo.backends.server.faults import Fault, dropped
from cosmos_demo.catalog.reasoners import Reasoner, Thinking
from cosmos_demo.errors import Stopped
from cosmos_demo.events import Done, Draft, Finish, Progress
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.job import THINKING_SHARE, ReasonJob
from cosmos_demo.run import RunContext


@dataclass(frozen=True)
class Chat:
    connection: Connection
    dialect: Dialect
    model: Reasoner
    plan: Plan
    device: str

    def answer(self, job: ReasonJob, run: RunContext) -> None:
        """After Stop or a fault, the text so far still comes as a `Done`."""
        started, thinking = time.perf_counter(), self.model.family.thinking
        # Leading a stand-in to think means writing the start of its reply, which servers refuse.
        job = replace(job, think=job.think and thinking is not Thinking.PROMPTED)
        reply = ChatReply(
            run.emit, think=job.think, opened=job.think and thinking is Thinking.TEMPLATE
        )

        def out_of_time() -> bool:
            if not (job.think_seconds and reply.splitter.thinking):
                return False
            spent = reply.finish == "length" or reply.pieces >= THINKING_SHARE * job.max_tokens
            return spent or reply.thinking_seconds >= job.think_seconds

        run.emit(Progress("Asking the server"))
        try:
            self._ask(job, reply, out_of_time, run)
            if reply.finish != "complete" and out_of_time():
                reply.close_thought()
                self._ask(_concluding(job, reply), reply, lambda: False, run)
        except (Stopped, Fault) as ending:
            stopped = isinstance(ending, Stopped)
            if reply.pieces:
                run.emit(self._done(job, reply, "stopped" if stopped else "failed", started))
            if not (stopped and reply.pieces):
                raise
        else:
            run.emit(self._done(job, reply, reply.finish or "complete", started))

    def _ask(
        self,
        job: ReasonJob,
        reply: ChatReply,
        enough: Callable[[], bool],
        run: RunContext,
    ) -> None:
        request, before = chat_request(self.model, self.dialect, job, run.stop), reply.pieces
        asking = self.connection.retrying(
            lambda: self._stream(request, reply, enough), run.emit, lambda: reply.pieces == before
        )
        self.connection.wait_for(asking, run.stop)

    async def _stream(self, request: Fields, reply: ChatReply, enough: Callable[[], bool]) -> None:
        connection, address, before = self.connection, self.connection.address, reply.pieces
        # Untyped, because the servers' own fields matter and the client's models cost time.
        posting = connection.client.post(
            "/chat/completions",
            body=request,
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        async with await connection.within(address.first_token_seconds, posting) as stream:
            while not enough():
                begun = reply.pieces > before
                seconds = address.stall_seconds if begun else address.first_token_seconds
                try:
                    reply.add(await connection.within(seconds, anext(stream)))
                except StopAsyncIteration:
                    if reply.finish in (None, "stopped"):
                        raise dropped(address) from None
                    return
                except Fault:
                    # Once the reply is whole, only its token counts can still be lost.
                    if reply.finish in (None, "stopped"):
                        raise
                    return

    def _done(self, job: ReasonJob, reply: ChatReply, finish: Finish, started: float) -> Done:
        reply.conclude()
        written = reply.count("completion_tokens") or reply.pieces
        writing_seconds = reply.last_at - reply.first_at
        return Done(
            reasoning=reply.splitter.reasoning,
            answer=reply.splitter.answer,
            finish=finish,
            model=self.model.id,
            model_name=self.model.name,
            stand_in=self.model.family.stand_in,
            prompted_reasoning=False,
            backend=self.plan.backend,
            precision=self.plan.precision,
            device=self.device,
            frame_times=tuple(job.clip.times),
            prompt_tokens=reply.count("prompt_tokens"),
            cached_tokens=reply.count("cached_tokens"),
            new_tokens=written,
            first_token_seconds=max(0.0, reply.first_at - started),
            tokens_per_second=(written - 1) / writing_seconds if writing_seconds else 0.0,
            draft=Draft(thinking_seconds=reply.thinking_seconds),
        )


def _concluding(job: ReasonJob, reply: ChatReply) -> ReasonJob:
    """A server cannot be made to close a thought, so it is asked again with that thought."""
    notes = f"Your notes so far:\n{reply.splitter.reasoning}\n\nNow give just your answer."
    return replace(job, think=False, question=f"{job.question}\n\n{notes}")
