"""Label a dataset, and score a model on your own labels, from Python."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from cosmos_demo.api.keywords import AskKeywords, StrPath, answer_class, given_keywords, take_prompt
from cosmos_demo.api.results import instance_of
from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.datasets import Dataset, open_dataset, read_manifest
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Note, Progress
from cosmos_demo.results.batch_file import read_rows
from cosmos_demo.run import RunContext
from cosmos_demo.settings import from_environment
from cosmos_demo.workflows.ask import AskOptions
from cosmos_demo.workflows.batch_export import files_written
from cosmos_demo.workflows.batch_plan import Template, plan_batch
from cosmos_demo.workflows.batch_run import BatchRunner
from cosmos_demo.workflows.label_eval import EvalResult, score_on_labels
from cosmos_demo.workflows.model_setup import ModelSetup
from cosmos_demo.workflows.report import progress_text


class DatasetKeywords(AskKeywords, total=False):
    """The flags that `batch` and `eval --labels` share. None is the same as leaving one out."""

    server: str | None
    server_dialect: str | None
    backend: str | None
    precision: str | None
    edge_llm: StrPath | None
    parallel: int | None
    retry_errors: bool
    allow_missing: bool
    progress: Callable[[str], object] | None


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """A batch in which every item has its row."""

    file: Path
    answers: int
    errors: int
    # What the command would have printed, such as the files that were skipped.
    notes: tuple[str, ...]
    _names: tuple[str, ...] = field(repr=False)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Read from `file` one at a time, in the dataset's order."""
        return read_rows(self.file, self._names)


def batch(
    dataset: StrPath,
    question: str = "",
    *,
    out: StrPath,
    episodes: bool = False,
    cameras: str | Sequence[str] = (),
    export: StrPath | Sequence[StrPath] = (),
    **keywords: Unpack[DatasetKeywords],
) -> BatchResult:
    """Ask about every clip of a folder, row of a manifest or episode of a LeRobot dataset.

    Each answer is a line of JSON in `out`, and the same call goes on after an interruption.
    `export` names a .csv for a table, a .json for fine-tuning, or a list of both.

    The keywords are those of `ask`, and the flags of `cosmos-demo batch`: parallel, retry_errors
    and allow_missing. An item that fails gets a row with `error`. Anything else that the caller
    can put right raises `UserError`.
    """
    given, file = given_keywords(keywords, DatasetKeywords), _path(out)
    exports = list(map(_path, [export] if isinstance(export, str | os.PathLike) else export))
    opened = open_dataset(
        _path(dataset),
        episodes=episodes,
        cameras=cameras,
        own_files=files_written(file, exports),
        frame_folders="source_fps" in given,
    )
    notes: list[str] = []
    runner, setup = _runner(given, opened, notes), _setup(given)
    allow_missing = given.pop("allow_missing", False)
    plan = plan_batch(opened, _template(question, given, opened), allow_missing=allow_missing)
    errors = runner.label(plan, setup, file, exports)
    return BatchResult(
        file=file,
        answers=len(plan.items) - errors,
        errors=errors,
        notes=tuple(notes),
        _names=tuple(plan.items),
    )


def evaluate(
    labels: StrPath,
    question: str = "",
    *,
    out: StrPath | None = None,
    compare_model: StrPath | None = None,
    compare_precision: str | None = None,
    compare_server: str | None = None,
    cameras: str | Sequence[str] = (),
    **keywords: Unpack[DatasetKeywords],
) -> EvalResult:
    """Score a model on the `answer` column of a manifest, as `cosmos-demo eval --labels` does.

    With any of the `compare_` keywords, a second model answers the same rows, and the result has
    `compared` and `difference`. With `out`, the same call goes on after an interruption. The
    keywords are those of `batch`. Decoding is greedy unless `temperature` is given.
    """
    given = {"temperature": 0} | given_keywords(keywords, DatasetKeywords)
    dataset = read_manifest(_path(labels), cameras)
    runner, setup = _runner(given, dataset, []), _setup(given)
    second = setup.compared(
        os.fspath(compare_model or ""), (compare_precision or "").lower() or None, compare_server
    )
    allow_missing = bool(given.pop("allow_missing", False))
    template, file = _template(question, given, dataset), _path(out) if out else None
    return score_on_labels(
        dataset, template, runner, setup, second, file, allow_missing=allow_missing
    )


def _runner(given: dict[str, Any], dataset: Dataset, notes: list[str]) -> BatchRunner:
    """This and the next two remove their keywords from `given`."""
    show = given.pop("progress", lambda text: None)

    def follow(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.text)
            show(event.text)
        elif isinstance(event, Progress):
            show(progress_text(event))

    for note in dataset.notes:
        follow(Note(note))
    return BatchRunner(
        RunContext(follow),
        given.pop("parallel", None),
        given.pop("retry_errors", False),
        lambda done, total: show(f"Asking · {done:,} of {total:,}"),
    )


def _setup(given: dict[str, Any]) -> ModelSetup:
    names, choices = ("model", "server", "edge_llm"), ("server_dialect", "backend", "precision")
    settings = {name: given.pop(name, from_environment(name)) for name in (*names, *choices)}
    return ModelSetup.among(settings | {n: settings[n] and settings[n].lower() for n in choices})


def _template(question: str, given: dict[str, Any], dataset: Dataset) -> Template:
    per_row = not dataset.is_folder
    # They are filled in with each row's own.
    values = given.pop("set") if per_row and isinstance(given.get("set"), Mapping) else {}
    if wanted := answer_class(given.get("schema")):
        given["check_data"] = partial(instance_of, wanted)
    question, options = take_prompt(question, given, per_row)
    also = given.pop("also", ())
    views = also if isinstance(also, list | tuple) else [also]
    if not all(isinstance(view, str | os.PathLike) for view in views):
        raise UserError("A batch takes only files in also=.", "Save the frames, and give the path.")
    if "task" in given:
        given["task"] = task_named(given["task"])
    return Template(
        question, AskOptions(**options), also=tuple(map(_path, views)), values=values, **given
    )


def _path(path: StrPath) -> Path:
    return Path(path).expanduser()
