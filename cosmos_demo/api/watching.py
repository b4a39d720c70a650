"""Watch a camera from Python."""

import os
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from cosmos_demo.answers.schema import InvalidAnswer
from cosmos_demo.api.keywords import StrPath, answer_class, take_prompt
from cosmos_demo.api.results import instance_of
from cosmos_demo.api.workers import Workers
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Observed
from cosmos_demo.workflows.ask import AskOptions
from cosmos_demo.workflows.watch_camera import WatchRequest, watch_camera, watch_record


class WatchKeywords(TypedDict, total=False):
    """The flags of `cosmos-demo watch`. None is the same as leaving one out."""

    model: StrPath | None
    think: bool
    every: float | None
    count: int | None
    max_frames: int | None
    max_tokens: int | None
    temperature: float | None
    system: str | None
    seed: int | None
    prompt_file: StrPath | None
    set: Mapping[str, object] | None
    schema: type[BaseModel] | Mapping[str, Any] | StrPath | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """One answer about the last few seconds of a camera."""

    answer: str
    reasoning: str
    # None unless the question and the answer are both of the yes or no kind.
    yes: bool | None
    # With a schema, the answer's value: an instance, if the schema was a pydantic class.
    data: Any
    # Why there is no data, if the answer was cut off or does not fit the schema.
    error: str | None
    # The newest frame that the model saw, in RGB, and when it came, in UTC.
    frame: NDArray[np.uint8] = field(repr=False)
    time: datetime
    # True if a small stand-in answered, and not Cosmos.
    stand_in: bool
    _record: dict[str, Any] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """What `cosmos-demo watch --json` prints."""
        return dict(self._record)


def observations(
    manager: Manager, workers: Workers, source: StrPath, question: str, given: dict[str, Any]
) -> Generator[Observation, None, None]:
    wanted, as_written = answer_class(given.get("schema")), "prompt_file" in given
    question, options = take_prompt(question, given, per_row=False)
    options.setdefault("think", False)
    place = str(source) if isinstance(source, int) else os.fspath(source)
    request = WatchRequest(place, question, AskOptions(**options), as_written=as_written, **given)
    with closing(watch_camera(manager, request, workers.run)) as events:
        for event in events:
            if isinstance(event, Observed):
                yield _observation(event, watch_record(request, event), wanted)


def _observation(
    observed: Observed, record: dict[str, Any], wanted: type[BaseModel] | None
) -> Observation:
    data = record["data"]
    if wanted and not record["error"]:
        try:
            data = instance_of(wanted, data)
        except InvalidAnswer as invalid:
            data, record = None, record | {"data": None, "error": str(invalid)}
    return Observation(
        answer=observed.done.answer,
        reasoning=observed.done.reasoning,
        yes=observed.yes,
        data=data,
        error=record["error"],
        # The camera's own array is still among the frames for the next answer.
        frame=observed.frame.copy(),
        time=datetime.fromisoformat(record["time"]),
        stand_in=observed.done.stand_in,
        _record=record,
    )
