"""Hold an engine against PyTorch on this GPU, for agreement and for speed."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from cosmos_demo.backends.agreement import LIMITS, check_questions, compare, trace
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Family, Reasoner
from cosmos_demo.errors import Stopped
from cosmos_demo.media import Clip
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.loaded import release_memory
from cosmos_demo.recipe import Recipe
from cosmos_demo.run import Report, RunContext

MOST_DENOISER_ERROR = 0.08
_FRAMES, _SIDE, _TOKENS, _TIMED_PASSES = 8, 640, 32, 3
_FPS = 4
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
        # Twice, since the first time compiles kernels and captures graphs.
        jobs += [replace(jobs[0], clip=_at_full_size(jobs[0].clip, model.family))] * 2
        leader = trace(load_peer(), jobs, None, reporter("PyTorch"))
        release_memory()
        follower = trace(load_engine(), jobs, leader, reporter("TensorRT"))
        found, limit = compare(leader, follower), LIMITS[precision]
        speedup = leader.seconds_for_an_answer / follower.seconds_for_an_answer
        return Finding(found.is_within(limit), str(found), str(limit), speedup)
    recipes = [_draft(model, video=False), _draft(model, video=True)]
    expected = _first_passes(load_peer(), recipes, reporter("PyTorch"))
    release_memory()
    computed = _first_passes(load_engine(), recipes, reporter("TensorRT"))
    pairs = list(zip(expected, computed, strict=True))
    # torch's maximum keeps a NaN, where Python's may drop it.
    errors = [(own.added - peer.added).norm() / peer.added.norm() for peer, own in pairs]
    error = float(torch.stack(errors).max())
    return Finding(
        error <= MOST_DENOISER_ERROR,
        f"relative error {error:.1%}",
        f"{MOST_DENOISER_ERROR:.0%}",
        min(peer.seconds / own.seconds for peer, own in pairs),
    )


def _at_full_size(clip: Clip, family: Family) -> Clip:
    """Looped and scaled to as many frames and pixels as the app gives a model by default."""
    assert family.total_pixels, "Only such families are exported."
    height, width = clip.frames[0].shape[:2]
    scale = math.sqrt(family.total_pixels / (family.frames * height * width))
    size = round(width * scale), round(height * scale)
    frames = [np.array(Image.fromarray(frame).resize(size)) for frame in clip.frames]
    times = [number / _FPS for number in range(family.frames)]
    return Clip(list(islice(cycle(frames), len(times))), times, len(times) / _FPS)


def _draft(model: Generator, *, video: bool) -> Recipe:
    """One step of what the page makes by default, with guidance and the negative prompt."""
    capabilities = model.capabilities
    preset = capabilities.preset("draft", video=video)
    return Recipe(
        "video" if video else "image",
        capabilities.ideas[0].prompt,
        capabilities.video_negative if video else "",
        *next(iter(preset.tier.sizes.values())),
        preset.frames,
        capabilities.fps,
        1,
        preset.guidance,
        preset.shift,
        seed=0,
    )


class _Passes(NamedTuple):
    """What the tower adds to the first noise in both branches of guidance, and its time."""

    added: torch.Tensor
    seconds: float


def _first_passes(engine: Any, recipes: list[Recipe], report: Report) -> list[_Passes]:
    tower = engine.text_cache.run_tower
    found: list[_Passes] = []
    branches: list[_Passes] = []

    def measured(hidden: torch.Tensor, *others: Any) -> torch.Tensor:
        times = []
        for _ in range(_TIMED_PASSES):
            report((2 * len(found) + len(branches)) / (2 * len(recipes)))
            started = time.perf_counter()
            denoised = tower(hidden, *others)
            added = (denoised.float() - hidden).cpu()
            times.append(time.perf_counter() - started)
        branches.append(_Passes(added, min(times)))
        if len(branches) == 2:
            raise Stopped
        return denoised

    engine.text_cache.run_tower = measured
    for recipe in recipes:
        branches.clear()
        with suppress(Stopped):
            engine.run(GenerateJob(recipe), RunContext())
        report((len(found) + 1) / len(recipes))
        added, seconds = zip(*branches, strict=True)
        found.append(_Passes(torch.cat(added), sum(seconds)))
    return found
