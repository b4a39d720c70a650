"""The one call that crosses into a worker. A job goes in, and events come out, all pickled.

A worker is a fork, so it has the pool as it was. What it caches may be gone by the next call.
"""

import logging
from collections.abc import Generator
from contextlib import closing
from itertools import takewhile

import spaces

from cosmos_demo.catalog import Model
from cosmos_demo.engines.pool import Pool
from cosmos_demo.engines.recovery import surviving_oom
from cosmos_demo.engines.zerogpu.duration import seconds_for
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Progress
from cosmos_demo.models.loaded import Job
from cosmos_demo.run import ComputeThread, RunContext, stream_events


class Workers:
    def __init__(self, pool: Pool) -> None:
        # A stopped job may still be in its last layer when the next one comes.
        thread = ComputeThread()

        def compute(model: Model, job: Job) -> Generator[Event | UserError, None, None]:
            def work(run: RunContext) -> None:
                with surviving_oom(pool, model):
                    pool.run(model.key, job, run)

            try:
                yield from stream_events(lambda run: thread.call(lambda: work(run)))
            except UserError as error:
                # Raised, it would arrive as the name of its class, and cost the worker too.
                yield UserError(error.problem, error.remedy)

        self._pool = pool
        self._compute = spaces.GPU(compute, duration=lambda model, job: seconds_for(job))

    def run(self, model: Model, job: Job | None, run: RunContext) -> None:
        if model.key not in self._pool.loaded():
            raise UserError(
                f"{model.name} could not be loaded when this Space started.",
                "Its owner can see why in the Space's log.",
            )
        if job is None:
            return
        run.check()
        run.emit(Progress("Waiting for a GPU"))
        try:
            with closing(self._compute(model, job)) as events:
                for event in events:
                    if isinstance(event, UserError):
                        raise event
                    run.emit(event)
                    run.check()
        except Exception as error:
            # ZeroGPU's own refusals are Gradio's errors, which this layer does not import.
            title, message = getattr(error, "title", ""), getattr(error, "message", "")
            if not str(title).startswith("ZeroGPU"):
                raise
            logging.getLogger("cosmos_demo").warning("%s: %s", title, message)
            raise _explain(str(title), str(message).strip().rstrip(".")) from None


def _explain(title: str, message: str) -> UserError:
    if "illegal duration" in title:
        # The call is longer than this visitor may ever ask for, so waiting cannot help.
        return UserError(
            "This request needs more GPU time than ZeroGPU allows you in one call.",
            "Ask for fewer frames, steps or tokens, or sign in to Hugging Face for a higher limit.",
        )
    # Its advice ends in a link, and visitors are shown no message that has one.
    facts = ". ".join(takewhile(lambda sentence: "://" not in sentence, message.split(". ")))
    remedy = "Signing in to Hugging Face gives more." if "quota" in title else "Try again."
    return UserError(f"{title}: {facts}.", remedy)
