"""The Python API's keywords, and the workflow requests that they become."""

import json
import os
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from PIL import Image

from cosmos_demo.api.results import AskResult
from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.errors import UserError
from cosmos_demo.media.memory_frames import MemoryFrames, memory_frames
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.generate_file import mode_for
from cosmos_demo.workflows.recipes import GenerateOptions, parse_size

StrPath = str | os.PathLike[str]
Media = StrPath | Image.Image | np.ndarray | Sequence[Image.Image | np.ndarray]
Prompt = str | Mapping[str, Any]


class AskKeywords(TypedDict, total=False):
    """The flags of `cosmos-demo ask`. None is the same as leaving one out."""

    model: StrPath | None
    task: str | None
    start: float | None
    end: float | None
    scan: bool
    think: bool
    fps: float | None
    source_fps: float | None
    max_frames: int | None
    clip_tokens: int | None
    max_tokens: int | None
    temperature: float | None


class GenerateKeywords(TypedDict, total=False):
    """The flags of `cosmos-demo generate`. None is the same as leaving one out."""

    model: StrPath | None
    image: Media | None
    video: Media | None
    source_fps: float | None
    mode: str | None
    preset: str | None
    aspect: str | None
    size: str | tuple[int, int] | None
    frames: int | None
    fps: float | None
    steps: int | None
    guidance: float | None
    shift: float | None
    seed: int | None
    negative_prompt: str | None
    sound: bool
    approximate: bool
    expand: bool
    best_of: int | None
    reasoner: StrPath | None


def given_keywords(keywords: Mapping[str, Any], known: type) -> dict[str, Any]:
    """Those that are not None, as plain Python values."""
    given = {}
    for name, value in keywords.items():
        if name not in known.__annotations__:
            raise TypeError(f"Unexpected keyword {name!r}. Use {', '.join(known.__annotations__)}.")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if value is not None:
            given[name] = value.item() if isinstance(value, np.generic) else value
    return given


def ask_request(
    media: Media | AskResult, question: str, given: dict[str, Any], model: str | None
) -> AskRequest:
    _check_text("question", question)
    options = _take(given, AskOptions)
    if "task" in given:
        given["task"] = task_named(given["task"])
    if isinstance(media, AskResult):
        last, history = media._turns[-1].request, tuple(each.exchange for each in media._turns)
        return last.follow_up(
            question, options=replace(last.options, **options), history=history, **given
        )
    options.setdefault("model", model)
    return AskRequest(_media(media), question, AskOptions(**options), **given)


def generate_request(
    prompt: Prompt, out: Path, given: dict[str, Any], model: str | None
) -> GenerateRequest:
    text = json.dumps(dict(prompt), ensure_ascii=False) if isinstance(prompt, Mapping) else prompt
    _check_text("prompt", text)
    starts = [_media(given[name]) for name in ("image", "video") if name in given]
    if len(starts) > 1:
        raise UserError("A video starts from a picture or a clip.", "Give image= or video=.")
    start, options = starts[0] if starts else (), _take(given, GenerateOptions)
    options["mode"] = mode_for(out, options.get("mode"), options.get("frames"), start)
    if "size" in options:
        size = options["size"]
        written = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        options["size"] = parse_size(written)
    return GenerateRequest(
        GenerateOptions(text, **options),
        given.get("model", model),
        start,
        source_fps=given.get("source_fps"),
    )


def _take(given: dict[str, Any], options: type) -> dict[str, Any]:
    """Remove the keywords that are fields of the dataclass `options`, and give them."""
    return {each.name: given.pop(each.name) for each in fields(options) if each.name in given}


def _media(media: Media) -> Path | MemoryFrames:
    return (
        Path(media).expanduser() if isinstance(media, str | os.PathLike) else memory_frames(media)
    )


def _check_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise UserError(f"The {name} cannot be {reprlib.repr(value)}.", "Give one string.")
