"""Score one or two models on the right answers in a manifest."""

import hashlib
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import Any

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.datasets import Dataset, refuse
from cosmos_demo.errors import UserError
from cosmos_demo.evaluation.labels import Label, classes_of, label_for, label_in_schema
from cosmos_demo.evaluation.scoring import (
    Accuracy,
    Difference,
    MarkedRow,
    accuracy_by_field,
    accuracy_of,
    difference_of,
)
from cosmos_demo.models.reasoners.checkpoint import weights_digest
from cosmos_demo.results.batch_file import read_rows
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of
from cosmos_demo.workflows.batch_plan import BatchPlan, Template, plan_batch
from cosmos_demo.workflows.batch_run import BatchRunner
from cosmos_demo.workflows.model_setup import ModelSetup

_ENGINE_KEYS = ("model", "stand_in", "backend", "precision", "device")


@dataclass(frozen=True)
class EvalResult(Accuracy):
    """A model's score on your labels. Errors and unreadable replies count as wrong."""

    model: str
    # True if a small stand-in answered, and not Cosmos.
    stand_in: bool
    backend: str
    precision: str
    device: str
    errors: int
    # Replies in which no answer of the label's kind was found.
    unreadable: int
    # How many rows were scored in each way, such as "yes or no".
    kinds: dict[str, int]
    # Where the labels are JSON objects, the score of each field.
    fields: dict[str, Accuracy]
    wrong: list[MarkedRow]
    # The second model's score, and how it differs from this one.
    compared: "EvalResult | None" = None
    difference: Difference | None = None
    # How many replies the token limit cut off.
    cut_off: int = 0

    def as_dict(self) -> dict[str, Any]:
        """What `cosmos-demo eval --labels FILE --json` prints."""
        return asdict(self)


def score_on_labels(
    dataset: Dataset,
    template: Template,
    runner: BatchRunner,
    first: ModelSetup,
    second: ModelSetup | None = None,
    out: Path | None = None,
    *,
    allow_missing: bool = False,
) -> EvalResult:
    """With `out`, the answers are kept there, and a later call goes on from them."""
    plan = plan_batch(_labelled(dataset, runner), template, allow_missing=allow_missing)
    labels = _labels(plan)
    weights = second and _get_ready(second, runner.run)
    with tempfile.TemporaryDirectory() as scratch:
        file = out or Path(scratch) / "answers.jsonl"
        result, marked = _score(plan, labels, runner, first, file)
        if second is None:
            return result
        # This machine's default model can differ from one precision to another.
        if not (second.model or second.second_server):
            second = replace(second, model=result.model)
        # A file for each, so that several, or one that is retrained, can be held against the first.
        digest = hashlib.sha256(ascii((astuple(second), weights)).encode()).hexdigest()[:8]
        file = file.with_stem(f"{file.stem}.compared-{digest}")
        other, other_marked = _score(plan, labels, runner, second, file)
    return replace(result, compared=other, difference=difference_of(marked, other_marked))


def _labelled(dataset: Dataset, runner: BatchRunner) -> Dataset:
    items = [item for item in dataset.items if item.expected is not None]
    if not items:
        problem = f"{dataset.path} has no answer column, or nothing in it."
        raise UserError(problem, "Put each row's right answer in a column called answer.")
    if others := len(dataset.items) - len(items):
        runner.run.note(f"Leaving out {count_of(others, 'row')} with no answer.")
    return replace(dataset, items=items)


def _labels(plan: BatchPlan) -> list[Label]:
    items, schema = plan.items.values(), plan.template.options.schema
    classes, labels, problems = classes_of([item.expected for item in items]), [], []
    for item in items:
        request = plan.wording(item)
        try:
            if schema:
                labels.append(label_in_schema(item.expected, schema.as_dict()))
            else:
                labels.append(label_for(item.expected, request.prompt, request.task, classes))
        except UserError as error:
            problems.append((item.title, str(error)))
    refuse(plan.dataset.path, problems)
    return labels


def _get_ready(setup: ModelSetup, run: RunContext) -> str | None:
    """Find its faults now, and not after the first has answered every row. Gives its digest."""
    with closing(setup.manager()) as manager:
        manager.plan(model := manager.reasoner(setup.model))
        if setup.model and traits_for(model).local:
            manager.files(model).fetch(run)  # This merges an adapter, which may not fit.
    return weights_digest(model)


def _score(
    plan: BatchPlan, labels: list[Label], runner: BatchRunner, setup: ModelSetup, file: Path
) -> tuple[EvalResult, list[MarkedRow]]:
    counts, marked, engine = runner.answer(plan, setup, file), [], None
    for item, label, row in zip(
        plan.items.values(), labels, read_rows(file, plan.items), strict=True
    ):
        if "error" not in row:
            engine = {key: row[key] for key in _ENGINE_KEYS}
        assert item.row is not None
        marked.append(
            MarkedRow(
                row=item.row,
                file=item.file,
                question=plan.wording(item).title,
                kind=label.kind,
                expected=label.value,
                picked=label.read(row),
                answer=row.get("answer", row.get("invalid_answer", "")),
                error=row.get("error"),
            )
        )
    if engine is None:
        problem = f"Every row gave an error. Row {marked[0].row}: {marked[0].error}"
        raise UserError(problem, "With --out, add --retry-errors once that is mended.")
    result = EvalResult(
        **asdict(accuracy_of([(each.expected, each.picked) for each in marked])),
        **engine,
        errors=counts.errors,
        cut_off=counts.cut_off,
        unreadable=sum(each.picked is None for each in marked) - counts.errors,
        kinds=dict(Counter(each.kind for each in marked)),
        fields=accuracy_by_field(marked),
        wrong=[each for each in marked if not each.is_right],
    )
    return result, marked
