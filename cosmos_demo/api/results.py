"""What the Python API gives back."""

import json
import os
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from cosmos_demo.answers import Box, Box3d, Moment, Point
from cosmos_demo.answers.schema import InvalidAnswer
from cosmos_demo.errors import UserError
from cosmos_demo.events import Finish
from cosmos_demo.results import Result
from cosmos_demo.workflows.export import check_export, write_export
from cosmos_demo.workflows.generate_file import GeneratedFile
from cosmos_demo.workflows.outcome import Outcome


@dataclass(frozen=True, kw_only=True)
class AskResult:
    """A model's reply. Pass it to `ask` in place of the media to ask a follow-up question."""

    answer: str
    reasoning: str
    # What was read from the answer. Times are in seconds. Places run from 0 to 1.
    events: tuple[Moment, ...]
    boxes: tuple[Box, ...]
    boxes_3d: tuple[Box3d, ...] = ()
    points: tuple[Point, ...]
    verdict: str | None
    # With a schema, the answer's value: an instance, if the schema was a pydantic class.
    data: Any = field(default=None, hash=False)
    # "length" if the token limit cut the reply off.
    finish: Finish
    # When each frame that the model saw is shown, in seconds.
    frame_times: tuple[float, ...]
    model: str
    # True if a small stand-in answered, and not Cosmos.
    stand_in: bool
    warnings: tuple[str, ...]
    _turns: tuple[Outcome, ...] = field(repr=False, compare=False)
    # Where and how the session ran the model, as its keywords.
    _settings: Mapping[str, Any] = field(repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """What `cosmos-demo ask --json` prints, with the backend, token counts and speed."""
        return self._turns[-1].record()

    def export(self, file: str | os.PathLike[str]) -> None:
        """Save the conversation up to this reply as .json or .md, or its events as .vtt."""
        path = Path(file).expanduser()
        check_export(path)
        write_export(path, self._turns)


@dataclass(frozen=True, kw_only=True, eq=False)
class GenerateResult:
    """An image or a video that has been written to `file`."""

    file: Path
    # RGB, before any compression, with shape (frames, height, width, 3). An image has one frame.
    frames: NDArray[np.uint8] = field(repr=False)
    fps: float
    # As the generator got it, so in JSON if it was expanded.
    prompt: str
    seed: int
    model: str
    # True if a miniature made it, and not Cosmos.
    miniature: bool
    # A sentence that says how the prompt was screened, or why it was not.
    guardrail: str
    warnings: tuple[str, ...]
    # In an action mode: those given or predicted, with a row for each frame after the first.
    actions: NDArray[np.float32] | None = field(default=None, repr=False)
    # In a transfer: each control as the model saw it, with the shape of `frames`.
    controls: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict, repr=False)
    _made: GeneratedFile = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """What `cosmos-demo generate --json` prints, with every setting and each take's scores."""
        return self._made.as_dict()


@dataclass(frozen=True)
class Chunk:
    """The next piece of a streamed reply."""

    kind: Literal["reasoning", "answer"]
    text: str


class Stream:
    """A reply as it is written: an iterator of `Chunk`. Closing or dropping it stops the model."""

    def __init__(self, chunks: Generator[Chunk, None, AskResult]) -> None:
        self._chunks = chunks
        self._result: AskResult | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        try:
            return next(self._chunks)
        except StopIteration as end:
            self._result = self._result or end.value
            raise StopIteration from None

    def result(self) -> AskResult:
        """Wait for the rest of the reply, and give all of it."""
        for _ in self:
            pass
        if self._result is None:
            raise UserError("The stream was closed or failed before its end.", "Ask again.")
        return self._result

    def close(self) -> None:
        self._chunks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def ask_result(
    turns: tuple[Outcome, ...],
    warnings: list[str],
    settings: Mapping[str, Any],
    answer_class: type[BaseModel] | None = None,
) -> AskResult:
    outcome = turns[-1]
    done, evidence = outcome.done, outcome.evidence()
    assert done is not None
    if done.stand_in:
        warnings = [f"{done.model_name} answered. It is a small stand-in, not Cosmos.", *warnings]
    return AskResult(
        answer=done.answer,
        reasoning=done.reasoning,
        events=evidence.moments,
        boxes=evidence.boxes,
        boxes_3d=evidence.boxes_3d,
        points=evidence.points,
        verdict=evidence.verdict or None,
        data=instance_of(answer_class, outcome.data) if answer_class else outcome.data,
        finish=done.finish,
        frame_times=done.frame_times,
        model=done.model,
        stand_in=done.stand_in,
        warnings=(*warnings, *outcome.record()["warnings"], *outcome.time_warnings()),
        _turns=turns,
        _settings=settings,
    )


def instance_of(answer_class: type[BaseModel], data: Any) -> BaseModel:
    """The class's own validators can refuse what its JSON Schema allows."""
    try:
        # From JSON, because a strict class takes dates and tuples only that way.
        return answer_class.model_validate_json(json.dumps(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join([answer_class.__name__, *map(str, first["loc"])])
        problem = f"The answer does not fit {place}: {first['msg']}."
        raise InvalidAnswer(problem, "Ask again, or state that rule in the question.") from error


def generate_result(made: GeneratedFile, result: Result, warnings: list[str]) -> GenerateResult:
    record = made.record
    if record.miniature:
        warnings = [f"{record.model_name} made this. It is a miniature, not Cosmos.", *warnings]
    return GenerateResult(
        file=made.file,
        frames=result.frames,
        fps=record.recipe.fps,
        prompt=record.recipe.prompt,
        seed=record.recipe.seed,
        model=record.model,
        miniature=record.miniature,
        guardrail=record.guardrail,
        warnings=(*warnings, *record.warnings),
        actions=result.actions,
        controls={name: np.stack(frames) for name, frames in result.controls.items()},
        _made=made,
    )
