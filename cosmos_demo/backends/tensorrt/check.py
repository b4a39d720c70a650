"""Hold an engine against PyTorch on this GPU, for agreement and for speed."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from cosmos_demo.backends.agreement import LIMITS, check_questions, compare, trace
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import Stopped
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.loaded import release_memory
from cosmos_demo.recipe import Recipe
from cosmos_demo.run import Report, RunContext

MOST_DENOISER_ERROR = 0.08
_FRAMES, _SIDE, _TOKENS, _TIMED_PASSES = 8, 640, 32, 3
Load = Callable[[], Any]


@dataclass(frozen=True)
class Finding:
    agrees: bool
    agreement: str
    limit: str
    speedup: float

    @property
    def passed(self) -> bool:
        return self.agrees and self.speedup >= 1

    def __str__(self) -> str:
        if not self.agrees:
            return (
                f"Its engine disagreed with PyTorch: {self.agreement}; the limit is {self.limit}."
            )
        if not self.passed:
            return f"Its engine ran at only {self.speedup:.2f}× the speed of PyTorch."
        return (
            f"Its engine agreed with PyTorch ({self.agreement}) at {self.speedup:.1f}× the speed."
        )


def check_engine(
    model: Reasoner | Generator,
    precision: str,
    load_peer: Load,
    load_engine: Load,
    run: RunContext,
) -> Finding:
    """One is unloaded before the other loads."""

    def reporter(which: str) -> Report:
        return run.reporter(f"Checking the {precision.upper()} engine: {which}")

    if isinstance(model, Reasoner):
        jobs = check_questions(run, _FRAMES, _SIDE, _TOKENS)
        leader = trace(load_peer(), jobs, None, reporter("PyTorch"))
        release_memory()
        follower = trace(load_engine(), jobs, leader, reporter("TensorRT"))
        found, limit = compare(leader, follower), LIMITS[precision]

        speedup = leader.seconds_for_an_answer / follower.seconds_for_an_answer
        return Finding(found.is_within(limit), str(found), str(limit), speedup)
    expected, peer_seconds = _first_pass(load_peer(), model, reporter("PyTorch"))
    release_memory()
    computed, seconds = _first_pass(load_engine(), model, reporter("TensorRT"))
    error = float((computed - expected).norm() / expected.norm())
    return Finding(
        error <= MOST_DENOISER_ERROR,
        f"relative error {error:.1%}",
        f"{MOST_DENOISER_ERROR:.0%}",
        peer_seconds / seconds,
    )


def _first_pass(
    engine: Any, model: Generator, report: Callable[[float], None]
) -> tuple[torch.Tensor, float]:
    """What the tower adds to the first noise of a draft image, and the time that this takes."""
    tower, passes = engine.text_cache.run_tower, []

    def measured(hidden: torch.Tensor, *others: Any) -> None:
        for number in range(_TIMED_PASSES):
            report(number / _TIMED_PASSES)
            started = time.perf_counter()
            added = (tower(hidden, *others).float() - hidden).cpu()
            passes.append((added, time.perf_counter() - started))
        raise Stopped

    preset = model.capabilities.preset("draft", video=False)
    prompt, size = model.capabilities.ideas[0].prompt, next(iter(preset.tier.sizes.values()))
    recipe = Recipe(
        "image", prompt, "", *size, 1, model.capabilities.fps, 1, 1, preset.shift, seed=0
    )
    engine.text_cache.run_tower = measured
    with suppress(Stopped):
        engine.run(GenerateJob(recipe), RunContext())
    report(1.0)
    return min(passes, key=lambda each: each[1])
