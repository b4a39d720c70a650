"""The options and the progress bar that `batch` and `eval --labels` share."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.cli.asking import add_model_options, add_question_options, prompts_from
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event

if TYPE_CHECKING:
    from cosmos_demo.datasets import Dataset
    from cosmos_demo.workflows.batch_plan import Template
    from cosmos_demo.workflows.batch_run import BatchRunner


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "questions",
        nargs="?",
        metavar="QUESTION",
        help="a manifest's columns and an episode's task fill its {placeholders}",
    )
    parser.add_argument(
        "--parallel", type=int, metavar="N", help="clips at once on a server (default: 8)"
    )
    parser.add_argument("--retry-errors", action="store_true", help="try the error rows again")
    parser.add_argument(
        "--allow-missing", action="store_true", help="give a missing file an error row, and go on"
    )
    parser.add_argument(
        "--also",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a clip or picture to add to every question; may be repeated",
    )
    parser.add_argument(
        "--cameras",
        action="append",
        default=[],
        metavar="NAMES",
        help="an episode's views, with commas between them (default: all)",
    )
    add_question_options(parser)
    add_model_options(parser)


def template_from(arguments: argparse.Namespace, dataset: "Dataset") -> "Template":
    from cosmos_demo.workflows.batch_plan import Template

    per_row, values = not dataset.is_folder, {}
    if per_row:
        # They are filled in with each row's own.
        values, arguments = dict(arguments.set), argparse.Namespace(**vars(arguments) | {"set": []})
    typed = [] if arguments.questions is None else [arguments.questions]
    questions, options = prompts_from(arguments, typed, per_row=per_row)
    if questions[1:]:
        raise UserError("There is a question, and another in the prompt file.", "Leave one out.")
    return Template(
        "".join(questions),
        options,
        TASKS.get(arguments.task),
        arguments.start,
        arguments.end,
        arguments.scan,
        tuple(arguments.also),
        values,
    )


@contextmanager
def runner_from(arguments: argparse.Namespace, dataset: "Dataset") -> Iterator["BatchRunner"]:
    """Its notes appear above a bar that counts the rows."""
    from tqdm import tqdm

    from cosmos_demo.cli.console import Console
    from cosmos_demo.cli.machine import reasoner_notes
    from cosmos_demo.run import RunContext
    from cosmos_demo.workflows.batch_run import BatchRunner

    console, bar = Console(), None

    def follow(event: Event) -> None:
        with tqdm.external_write_mode(sys.stderr):
            console.follow(event)

    def count(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            console.close()
            bar = cleanup.enter_context(
                tqdm(total=total, initial=done, unit=dataset.unit, mininterval=1)
            )
        bar.update(done - bar.n)
        if done == total:
            bar.close()
            bar = None

    with closing(console), ExitStack() as cleanup:
        for note in dataset.notes:
            console.note(note)
        yield BatchRunner(
            RunContext(follow), arguments.parallel, arguments.retry_errors, count, reasoner_notes
        )
