"""Measures the packed model on the combinations that were kept out of its training."""

from collections.abc import Iterable
from random import Random
from statistics import median
from typing import Any

import torch
from diffusers import Cosmos3OmniPipeline
from torch import Tensor

from scripts.pocket.judge import Plan, judge, psnr
from scripts.pocket.pipeline import DENSE, QUALITY, load, pictures, sample
from scripts.pocket.render import Clips, draw
from scripts.pocket.world import HELD_OUT, Subject, follow, opening_pose

# Each has its place in this list for a seed.
CASES = HELD_OUT * 5
MOTION_PHRASES = {
    "fall": "falls",
    "bounce": "bounces",
    "left": "slides left",
    "right": "slides right",
}


def plain_prompt(subject: Subject) -> str:
    return f"A {subject.colour} {subject.shape} {MOTION_PHRASES[subject.motion]}."


def true_clip(subject: Subject, frames: int, seed: int = 0) -> Tensor:
    path = follow(opening_pose(subject.motion, Random(seed)), subject.motion, frames)
    return draw(Clips.of([subject], [path]))[0]


def survey() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        print(f"In {dtype}, right out of {len(CASES)}:")
        packed = load(dtype)
        drafts = _from_text(packed)
        _report("Text to video, Draft", drafts)
        _report("Text to video, Quality, 33 frames", _from_text(packed, num_frames=33, **QUALITY))
        _report("Text to image", _from_text(packed, num_frames=1), ("colour", "shape"))
        _report("Image to video", _from_frames(packed, 1))
        _report("Continuing 5 frames", _from_frames(packed, 5))
        ratios = list(map(psnr, drafts, _from_text(load(dtype, DENSE))))
        print(f"  PSNR against dense: median {median(ratios):.1f} dB, lowest {min(ratios):.1f} dB")


def _from_text(pipeline: Cosmos3OmniPipeline, **changes: Any) -> list[Tensor]:
    return [
        sample(pipeline, plain_prompt(subject), seed, **changes)
        for seed, subject in enumerate(CASES)
    ]


def _from_frames(pipeline: Cosmos3OmniPipeline, count: int) -> Iterable[Tensor]:
    """The prompt names only the motion, so the colour and shape must come from the pixels."""
    for seed, subject in enumerate(CASES):
        frames = pictures(true_clip(subject, count, seed))
        given: dict[str, Any] = {"image": frames[0]} if count == 1 else {"video": frames}
        yield sample(pipeline, f"It {MOTION_PHRASES[subject.motion]}.", seed, **given)


def _report(task: str, clips: Iterable[Tensor], aspects: Iterable[str] = Plan._fields) -> None:
    pairs = list(zip(map(judge, clips), CASES, strict=True))
    scores = (
        f"{aspect} {sum(getattr(seen, aspect) == getattr(asked, aspect) for seen, asked in pairs)}"
        for aspect in aspects
    )
    print(f"  {task}: {', '.join(scores)}", flush=True)
