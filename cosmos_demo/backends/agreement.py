"""How closely one backend follows another, token by token, on the same text."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.examples import load_examples
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import RunContext

# The pace of a whole answer is judged as a clip and then this many tokens.
_TYPICAL_ANSWER_TOKENS = 256
# In nats. Any rounding at all can swap two tokens that are this close.
_TIE = 0.2


@dataclass(frozen=True)
class Trace:
    tokens: list[list[int]]
    logits: torch.Tensor
    # For the last clip, since those before it pay for warming up.
    seconds_for_an_answer: float


@dataclass(frozen=True)
class Agreement:
    # The share of steps with the same most likely token, and the mean KL divergence in nats.
    top_1: float
    kl: float
    # The share of steps that differ only between tokens which the leader finds about as likely.
    ties: float = 0.0

    def is_within(self, limit: "Agreement") -> bool:
        return self.top_1 + min(self.ties, limit.ties) >= limit.top_1 and self.kl <= limit.kl

    def __str__(self) -> str:
        return f"top-1 {self.top_1:.0%}, KL {self.kl:.2g}"


_CLOSE, _LOOSE = Agreement(0.85, 0.02), Agreement(0.7, 0.15)
# The least top-1 and the most KL that pass, by precision.
LIMITS = dict.fromkeys(("fp32", "bf16", "fp16"), _CLOSE) | {"fp8": _LOOSE, "int4": _LOOSE}
# Its KL limit is tight enough to catch a broken graph where ties are forgiven. FP8's is not.
LIMITS["int8"] = Agreement(0.85, 0.02, ties=1.0)


def check_questions(
    run: RunContext, frames: int, side: int, tokens: int, clips: int | None = None
) -> list[ReasonJob]:
    """About the example clips, or the first few of them."""
    from cosmos_demo.media import read_clip  # The rest of this file works without PyAV.

    return [
        ReasonJob(
            read_clip(example.video, max_frames=frames, max_side=side, stop=run.stop),
            True,
            f"{example.questions[0]} Explain in detail.",
            Sampling(temperature=0),
            tokens,
        )
        for example in list(load_examples().values())[:clips]
    ]


@torch.inference_mode()
def trace(
    engine: Any, jobs: Sequence[ReasonJob], leader: Trace | None, report: Callable[[float], None]
) -> Trace:
    """Decode greedily, or else follow `leader`'s tokens. `report` may raise."""

    def report_half(half: int, done: float) -> None:
        report((half + done) / (2 * len(jobs)))

    prompter, all_tokens, rows, seconds = engine.prompter, [], [], []
    for number, job in enumerate(jobs):
        rendered = prompter.render(job)
        prompt, started = prompter.clip_prompt(job.clip, rendered.head), time.perf_counter()
        context = engine.network.encode(prompt.inputs, partial(report_half, 2 * number))
        unread, tokens, times = prompter.encode(prompt.bridge + rendered.tail), [], []
        try:
            for step in range(len(leader.tokens[number]) if leader else job.max_tokens):
                report_half(2 * number + 1, step / job.max_tokens)
                rows.append(context.extend(unread).float().cpu())
                times.append(time.perf_counter())
                tokens.append(leader.tokens[number][step] if leader else int(rows[-1].argmax()))
                unread = tokens[-1:]
                # What follows the end of a reply is noise, on which backends need not agree.
                if leader is None and step and tokens[-1] in engine.network.end_tokens:
                    break
        finally:
            context.release()
        all_tokens.append(tokens)
        a_token = (times[-1] - times[0]) / (len(times) - 1)
        seconds.append(times[0] - started + _TYPICAL_ANSWER_TOKENS * a_token)
    return Trace(all_tokens, torch.stack(rows), seconds[-1])


def compare(leader: Trace, follower: Trace) -> Agreement:
    expected, found = leader.logits.log_softmax(1), follower.logits.log_softmax(1)
    kl = (expected.exp() * (expected - found)).sum(1).mean().nan_to_num(torch.inf).clamp(min=0)
    chosen = found.argmax(1, keepdim=True)
    same = expected.argmax(1, keepdim=True) == chosen
    tied = ~same & (expected.amax(1, keepdim=True) - expected.gather(1, chosen) <= _TIE)
    return Agreement(float(same.float().mean()), float(kl), float(tied.float().mean()))
