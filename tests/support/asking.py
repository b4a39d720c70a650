"""Shorthand for asking a question and reading what comes back."""

import numpy as np

from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.media import Clip, write_mp4
from cosmos_demo.models.reasoners.job import ReasonJob

SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
THOUGHT = ["<think>", "Road", "␣is", "␣clear.", "</think>", "**Yes**", "␣go."]


def noise_clip(seed=0, times=(0.0, 0.4, 0.5, 1.7), size=(64, 96)):
    frames = np.random.default_rng(seed).integers(0, 256, (len(times), *size, 3), dtype=np.uint8)
    still = len(times) == 1
    return Clip(list(frames), list(times), 0.0 if still else times[-1] + 0.3, still, ())


def job(clip=None, question="What moves?", *, think=True, max_tokens=20, **more):
    return ReasonJob(clip or noise_clip(), think, question, Sampling(0), max_tokens, **more)


def events_of(manager, name, asked, stop=None):
    return list(manager.run(manager.reasoner(str(name)), asked, stop))


def answer(manager, name, asked):
    return events_of(manager, name, asked)[-1]


def write_ramp(path, seconds, fps=4):
    """A clip whose shade says what time it is: two levels a second."""
    frames = range(round(seconds * fps))
    timed = ((n / fps, np.full((32, 48, 3), round(2 * n / fps) % 256, np.uint8)) for n in frames)
    write_mp4(path, timed, crf=0)
    return path
