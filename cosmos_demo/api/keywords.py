"""The Python API's keywords, and the workflow requests that they become."""

import json
import os
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
from PIL import Image
from pydantic import BaseModel, PydanticUserError

from cosmos_demo.answers.schema import Schema, parse_schema, read_schema
from cosmos_demo.api.results import AskResult
from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.errors import UserError
from cosmos_demo.media.memory_frames import MemoryFrames, memory_frames
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.checks import check_not_a_file
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.generate_file import mode_for, named_mode
from cosmos_demo.workflows.prompt_file import gather_prompts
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
    system: str | None
    seed: int | None
    prompt_file: StrPath | None
    set: Mapping[str, object] | None
    # False drops the schema that a follow-up would keep.
    schema: type[BaseModel] | Mapping[str, Any] | StrPath | Literal[False] | None
    also: Sequence[Media] | None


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
    tensor_cores: str | None
    expand: bool
    best_of: int | None
    reasoner: StrPath | None
    action: str | None
    domain: str | None
    actions: StrPath | Sequence[Sequence[float]] | np.ndarray | None
    view: str | None
    tier: int | None
    chunk: int | None
    # Names of controls to compute, or each name's video, with None for one to compute.
    control: str | Sequence[str] | Mapping[str, Media | None] | None
    control_guidance: float | None
    edge_threshold: str | None
    blur_strength: str | None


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
    question, options = take_prompt(question, given, per_row=False)
    if "also" in given:
        # A list is always several views here. One view's frames are a list inside it.
        views = given["also"] if isinstance(given["also"], list | tuple) else [given["also"]]
        given["also"] = tuple(map(_media, views))
    if "task" in given:
        given["task"] = task_named(given["task"])
    if isinstance(media, AskResult):
        last, history = media._turns[-1].request, tuple(each.exchange for each in media._turns)
        return last.follow_up(
            question, options=replace(last.options, **options), history=history, **given
        )
    options.setdefault("model", model)
    return AskRequest(_media(media), question, AskOptions(**options), **given)


def answer_class(schema: object) -> type[BaseModel] | None:
    return schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None


def generate_request(
    prompt: Prompt, out: Path, given: dict[str, Any], model: str | None
) -> GenerateRequest:
    text = json.dumps(dict(prompt), ensure_ascii=False) if isinstance(prompt, Mapping) else prompt
    _check_text("prompt", text)
    options, inputs = generate_settings(given, model)
    options["mode"] = mode_for(out, options["mode"], options.get("frames"), inputs["start"])
    return GenerateRequest(GenerateOptions(text, **options), **inputs)


def generate_settings(
    given: dict[str, Any], model: str | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `GenerateOptions` but its prompt, and the others of `GenerateRequest`.

    The mode is None unless a keyword names it.
    """
    negative = given.get("negative_prompt", "")
    _check_text("negative prompt", negative)
    check_not_a_file("The negative prompt", negative, "Give its text: Path(…).read_text().")
    starts = [_media(given[name]) for name in ("image", "video") if name in given]
    if len(starts) > 1:
        raise UserError("A video starts from a picture or a clip.", "Give image= or video=.")
    start, options = starts[0] if starts else (), _take(given, GenerateOptions)
    options["controls"], control_files = _controls(given.get("control", ()))
    mode, has_controls = options.get("mode"), bool(options["controls"])
    options["mode"] = named_mode(mode, given.get("action"), has_controls=has_controls)
    actions = given.get("actions")
    if "size" in options:
        size = options["size"]
        written = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        options["size"] = parse_size(written)
    return options, {
        "model": given.get("model", model),
        "start": start,
        "source_fps": given.get("source_fps"),
        "actions": Path(actions).expanduser() if isinstance(actions, str) else actions,
        "control_files": control_files,
    }


def take_prompt(question: str, given: dict[str, Any], per_row: bool) -> tuple[str, dict[str, Any]]:
    """Remove the keywords that make up the question and its options, and give those two."""
    options, values = _take(given, AskOptions), given.pop("set", {})
    file = given.pop("prompt_file", None)
    _check_text("system prompt", options.get("system", ""))
    _check_text("prompt file's path", "" if file is None else file)
    if not isinstance(values, Mapping):
        raise UserError(
            f"set= cannot be {reprlib.repr(values)}.", "Give a dict of names and values."
        )
    typed = [question] if question else []
    prompts = gather_prompts(typed, options, file and Path(file), values, per_row=per_row)
    if len(prompts.questions) > 1:
        raise UserError("There is a question, and another in the prompt file.", "Leave one out.")
    if "schema" in options:
        prompts.options["schema"] = _schema(options["schema"])
    return "".join(prompts.questions), prompts.options


def _controls(given: object) -> tuple[tuple[str, ...], dict[str, Path | MemoryFrames]]:
    """Their names, and the videos of those that have one."""
    if isinstance(given, Mapping):
        videos = {name: _media(video) for name, video in given.items() if video is not None}
        return tuple(given), videos
    if not isinstance(given, str | list | tuple):
        problem = f"The control cannot be {reprlib.repr(given)}."
        raise UserError(problem, 'Give a name such as "edge", or a dict of names and videos.')
    return (given,) if isinstance(given, str) else tuple(given), {}


def _schema(given: object) -> Schema | None:
    if model := answer_class(given):
        try:
            return parse_schema(model.model_json_schema(), f"The schema of {model.__name__}")
        except PydanticUserError as error:
            problem = f"{model.__name__} has no JSON Schema: {error.message}."
            raise UserError(problem, "Give its fields types that JSON can hold.") from error
    if isinstance(given, Mapping):
        return parse_schema(given)
    if isinstance(given, str):
        return parse_schema(given) if given.lstrip().startswith("{") else read_schema(given)
    if given is not False:
        problem = f"The schema cannot be {reprlib.repr(given)}."
        raise UserError(problem, "Give a pydantic class, a JSON Schema as a dict, or its file.")
    return None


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
