"""A finished batch in other forms: a table, and a training set. The file's suffix chooses."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.results.batch_file import files_of_batch, read_rows
from cosmos_demo.results.spreadsheet import write_csv
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.batch_plan import BatchPlan
from cosmos_demo.workflows.training_set import MODEL_LABELLED, clips_folder, write_training_set

_FIRST_COLUMNS = ("row", "episode", "file", "start", "end", "question", "expected", "answer")
_EVIDENCE = ("verdict", "events", "boxes", "points")
_LAST_COLUMNS = ("reasoning", "finish", "warnings", "error", "model", "stand_in", "label_source")
_OWN_COLUMNS = (*_FIRST_COLUMNS, *_EVIDENCE, *_LAST_COLUMNS)


def files_written(out: Path, exports: Sequence[Path]) -> list[Path]:
    return [*files_of_batch(out), *exports, *map(clips_folder, exports)]


def check_exports(exports: Sequence[Path], taken: Sequence[Path]) -> None:
    for file in exports:
        if file.suffix.lower() not in (".csv", ".json"):
            problem = f"A batch cannot be exported as {file.name}."
            raise UserError(problem, "Use .csv for a table, or .json for fine-tuning.")
        if file.resolve() in (each.resolve() for each in taken):
            raise UserError(f"The export would replace {file}.", "Give it another name.")


def write_exports(plan: BatchPlan, out: Path, exports: Sequence[Path], run: RunContext) -> None:
    for file in exports:
        if file.suffix.lower() == ".json":
            write_training_set(plan, out, file, run)
        else:
            # Two passes, so that the rows are never all in memory.
            used = dict.fromkeys(name for row in _table(plan, out) for name in row)
            others = [name for name in used if name not in _OWN_COLUMNS]
            first = [name for name in (*_FIRST_COLUMNS, *_EVIDENCE) if name in used]
            write_csv(file, [*first, *others, *_LAST_COLUMNS], _table(plan, out))


def _table(plan: BatchPlan, out: Path) -> Iterator[dict[str, Any]]:
    for item, row in zip(plan.items.values(), read_rows(out, plan.items), strict=True):
        request, data = plan.wording(item), row.get("data")
        cells = {name: row.get(name) for name in _OWN_COLUMNS} | {
            "start": request.start if request.start or request.end else None,
            "end": request.end,
            "question": request.title,
            "warnings": " ".join(row.get("warnings", ())),
            "label_source": None if "error" in row else MODEL_LABELLED,
        }
        cells = {name: value for name, value in cells.items() if value not in (None, [])}
        if isinstance(data, dict):
            cells |= {f"data.{name}": value for name, value in data.items()}
        for name, value in item.columns.items():
            clashes = name.lower() in _OWN_COLUMNS or name.startswith(("data.", "columns."))
            cells[f"columns.{name}" if clashes else name] = value
        yield cells
