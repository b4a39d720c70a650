"""A score on a user's labels, as Markdown that also reads well in a terminal."""

import textwrap
from collections.abc import Iterator

from cosmos_demo.evaluation.scoring import Accuracy, Difference, MarkedRow
from cosmos_demo.units import count_of
from cosmos_demo.workflows.label_eval import EvalResult
from cosmos_demo.workflows.report import engine_words, reasoner_name

_ROWS_TO_LIST = 20


def report_lines(result: EvalResult) -> Iterator[str]:
    if not (result.compared and result.difference):
        yield from _one_model(result)
        return
    yield from _one_model(result, "First: ")
    yield ""
    yield from _one_model(result.compared, "Second: ")
    yield ""
    yield from _difference(result.difference)


def _one_model(result: EvalResult, heading: str = "") -> Iterator[str]:
    name = reasoner_name(result.model, stand_in=result.stand_in)
    yield f"{heading}{name}, {engine_words(result.backend, result.precision, result.device)}\n"
    yield "| Scored | Right | Accuracy | 95% interval | Majority baseline |"
    yield "| --- | --- | --- | --- | --- |"
    yield _score_line("whole rows" if result.fields else "all rows", result)
    yield from (_score_line(_short(name), score) for name, score in result.fields.items())
    kinds = ", ".join(f"{count:,} as {kind}" for kind, count in result.kinds.items())
    yield f"\nRows were read: {kinds}."
    if result.errors or result.unreadable:
        yield (
            f"Counted as wrong: {count_of(result.errors, 'error')} and "
            f"{count_of(result.unreadable, 'unreadable answer')}."
        )
    if result.cut_off:
        yield f"The token limit cut off {count_of(result.cut_off, 'answer')}. Raise --max-tokens."
    elif result.unreadable:
        yield "For fewer unreadable answers, ask for the form that you want, or use --schema."
    if result.wrong:
        yield "\n| Wrong row | File | Label | Model |"
        yield "| --- | --- | --- | --- |"
        yield from map(_wrong_line, result.wrong[:_ROWS_TO_LIST])
    if more := result.wrong[_ROWS_TO_LIST:]:
        yield f"\n--json lists the other {len(more):,}."


def _score_line(name: str, score: Accuracy) -> str:
    return (
        f"| {name} | {score.right:,} of {score.asked:,} | {score.accuracy:.1%} "
        f"| {score.low:.1%} to {score.high:.1%} "
        f"| {score.majority_baseline:.1%} (always {_short(score.majority_answer, 30)}) |"
    )


def _wrong_line(row: MarkedRow) -> str:
    label, said = row.expected, row.picked
    if said is None:
        said = f"error: {row.error}" if row.error else f"unreadable: {row.answer}"
    elif row.kind == "fields":
        label = {name: value for name, value in label.items() if said.get(name) != value}
        said = {name: said.get(name, "(missing)") for name in label}
    return f"| {row.row} | {_short(row.file)} | {_short(label)} | {_short(said)} |"


def _difference(difference: Difference) -> Iterator[str]:
    change, low, high = (100 * x for x in (difference.accuracy, difference.low, difference.high))
    yield f"Second less first: {change:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
    if low > 0 or high < 0:
        yield f"The second is {'better' if low > 0 else 'worse'} on these labels."
    else:
        yield "The interval holds zero, so these rows do not show that either is better."
    yield f"They answered {count_of(difference.changed, 'row')} differently."
    for which, rows in (("second", difference.gained), ("first", difference.lost)):
        if rows:
            listed = textwrap.shorten(", ".join(map(str, rows)), 100, placeholder=" …")
            yield f"Only the {which} was right on {count_of(len(rows), 'row')}: {listed}"


def _short(value: object, most: int = 80) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{name}: {member}" for name, member in value.items())
    text = " ".join(str(value).split()).replace("|", "\\|")
    return text if len(text) <= most else f"{text[: most - 1]}…"
