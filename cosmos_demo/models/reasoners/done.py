"""The event that ends a reply, on any backend."""

from typing import Protocol

from cosmos_demo.answers import ThinkingSplitter
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.events import Done, Draft, Finish
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.job import ReasonJob


class Answerer(Protocol):
    @property
    def model(self) -> Reasoner: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def device(self) -> str: ...


def done_event(
    by: Answerer,
    job: ReasonJob,
    splitter: ThinkingSplitter,
    finish: Finish,
    draft: Draft,
    *,
    prompt_tokens: int,
    cached_tokens: int,
    new_tokens: int,
    times: tuple[float, float, float],
    prompted: bool = False,
) -> Done:
    """`times` are when the job started, and when its first and its last token came."""
    started, first, last = times
    return Done(
        reasoning=splitter.reasoning,
        answer=splitter.answer,
        finish=finish,
        model=by.model.id,
        model_name=by.model.name,
        stand_in=by.model.family.stand_in,
        prompted_reasoning=prompted,
        backend=by.plan.backend,
        precision=by.plan.precision,
        device=by.device,
        frame_times=tuple(job.clip.times),
        prompt_tokens=prompt_tokens,
        cached_tokens=cached_tokens,
        new_tokens=new_tokens,
        first_token_seconds=max(0.0, first - started),
        tokens_per_second=(new_tokens - 1) / (last - first) if last > first else 0.0,
        draft=draft,
    )
