"""The request for each item of a dataset, all checked before any model loads."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cosmos_demo.catalog.placeholders import fill, placeholders
from cosmos_demo.catalog.tasks import Task
from cosmos_demo.datasets import Dataset, Item, is_lerobot, refuse
from cosmos_demo.datasets.stored_frames import StoredFrames
from cosmos_demo.errors import UserError
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.workflows.ask import AskOptions, AskRequest


@dataclass(frozen=True)
class Template:
    """What the items have in common. A manifest's row can bring its own question and range."""

    question: str = ""
    options: AskOptions = field(default_factory=AskOptions)
    task: Task | None = None
    start: float = 0.0
    end: float | None = None
    scan: bool = False
    also: tuple[Path, ...] = ()
    # For the placeholders that a row leaves empty, or has no column for.
    values: Mapping[str, object] = field(default_factory=dict)
    # Raises `InvalidAnswer` for data that fits the schema, but not a rule of the caller's own.
    check_data: Callable[[Any], object] = lambda data: None

    def settings(self) -> dict[str, Any]:
        """For the record of a job. What an earlier version lacked must be None unless given."""
        schema = self.options.schema
        return asdict(self.options) | {
            "schema": schema and schema.as_dict(),
            "question": self.question,
            "task": self.task and self.task.name,
            "reworded": True if self.task and self.task.earlier else None,
            "start": self.start,
            "end": self.end,
            "scan": self.scan,
            "also": [str(file.resolve()) for file in self.also] or None,
            "set": {name: _text(value) for name, value in self.values.items()} or None,
        }


@dataclass(frozen=True)
class BatchPlan:
    dataset: Dataset
    template: Template
    # By the names of their rows of results, in the dataset's order.
    items: dict[str, Item]

    def with_model(self, model: str | None) -> "BatchPlan":
        options = replace(self.template.options, model=model)
        return replace(self, template=replace(self.template, options=options))

    def describe(self, name: str) -> dict[str, Any] | None:
        item = None if self.dataset.is_folder else self.items.get(name)
        return item.description if item else None

    def request(self, name: str) -> AskRequest:
        item = self.items[name]
        first, *others = (v.load() if isinstance(v, StoredFrames) else v for v in item.views)
        return replace(self.wording(item), media=first, also=(*others, *self.template.also))

    def wording(self, item: Item) -> AskRequest:
        """Its request, without its media."""
        template, options, question = self.template, self.template.options, self.template.question
        if not self.dataset.is_folder:
            own = self._filled(item.question, item)
            if own and "{question}" not in question:
                question = own
            else:
                question = self._filled(question, item, question=own)
            options = replace(
                options,
                system=options.system and self._filled(options.system, item, question=own),
                source_fps=item.source_fps or options.source_fps,
            )
        if not (question.strip() or template.task):
            raise UserError("It has no question.", "Fill that cell, or give one for all rows.")
        start = template.start if item.start is None else item.start
        end = template.end if item.end is None else item.end
        if end is not None and end <= start:
            raise UserError(f"Its end, {end:g} s, is not after its start, {start:g} s.")
        return AskRequest(
            Path(), question, options, task=template.task, start=start, end=end, scan=template.scan
        )

    def _filled(self, text: str, item: Item, **more: str) -> str:
        # A header's case is the spreadsheet's business. An exact match still wins.
        cells = {name.lower(): value for name, value in item.columns.items()} | {**item.columns}
        cells = {"file": item.file, "episode": item.episode, **more, **cells}
        given = {**self.template.values} | {n: v for n, v in cells.items() if v not in (None, "")}
        for name in [*placeholders(text), *(n for n in item.columns if f"{{{n}}}" in text)]:
            if name not in given:
                known = ", ".join(f"{{{each}}}" for each in item.columns if each in given)
                remedy = f"Add --set {name}=VALUE" + (f", or use {known}." if known else ".")
                raise UserError(f"It has nothing to put in {{{name}}}.", remedy)
        return fill(text, {name: _text(value) for name, value in given.items()})


def plan_batch(dataset: Dataset, template: Template, *, allow_missing: bool = False) -> BatchPlan:
    _check_template(dataset, template)
    plan, seen, problems = BatchPlan(dataset, template, {}), Counter[str](), []
    for item in dataset.items:
        try:
            request = plan.wording(item)
            _check_frame_rate(item, request)
        except UserError as error:
            problems.append((item.title, str(error)))
            continue
        if dataset.is_folder:
            plan.items[item.file] = item
        else:
            digest = _digest(item, request)
            seen[digest] += 1
            plan.items[f"{digest}-{seen[digest]}"] = item
    refuse(dataset.path, problems)
    if not (allow_missing or dataset.is_folder):
        dataset.check_files()
    return plan


def _check_template(dataset: Dataset, template: Template) -> None:
    """What is wrong with every item is said once."""
    questions = {template.question, *(item.question for item in dataset.items)}
    if not (template.task or any(map(str.strip, questions))):
        raise UserError("There is no question.", "Give one, a --prompt-file or a --task.")
    for name in template.values:
        if not any(f"{{{name}}}" in text for text in (*questions, template.options.system or "")):
            raise UserError(f"No question has a {{{name}}} to fill.", "Check its spelling.")
    asked = f"{template.question} {template.options.system}"
    if dataset.is_folder and "{task}" in asked and is_lerobot(dataset.path):
        raise UserError("Only an episode has a {task} to fill in.", "Add --episodes.")
    for file in template.also:
        if not file.exists():
            raise UserError(f"{file} does not exist.", "Check the path.")
    common = AskRequest(
        dataset.path,
        template.question.strip() or "?",
        template.options,
        task=template.task,
        start=template.start,
        end=template.end,
        scan=template.scan,
        also=template.also,
    )
    most_views = max(len(item.views) for item in dataset.items)
    try:
        replace(common, also=template.also + (dataset.path,) * (most_views - 1))
    except UserError as error:
        raise UserError(error.problem, "Choose fewer with --cameras.") from None


def _check_frame_rate(item: Item, request: AskRequest) -> None:
    """Now, since a batch that has answers cannot go on with another setting."""
    view = item.views[0]
    # Unlike Path.is_dir, this never raises for a name that no file could have.
    if isinstance(view, Path) and os.path.isdir(view) and not request.options.source_fps:  # noqa: PTH112
        raise UserError(f"{item.file} is a folder.", "If it holds frames, add --source-fps.")


def _digest(item: Item, request: AskRequest) -> str:
    """Of what the model is asked, so that a row keeps its answer until that changes.

    Stored rows are found by it, so what goes into it must not change between versions.
    """
    parts = [[view.start, view.end] for view in item.views if isinstance(view, Excerpt)]
    words = [request.question, request.options.system]
    times = [float(request.start), request.end and float(request.end)]
    asked = json.dumps([item.file, item.episode, parts, words, times])
    return hashlib.sha256(asked.encode()).hexdigest()[:16]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
