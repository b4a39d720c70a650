"""Ask one question about every clip in a folder, and go on where a run was cut off."""

import argparse
import sys
import threading
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cosmos_demo.catalog import Reasoner
from cosmos_demo.cli.asking import add_model_options, add_question_options, requests_from
from cosmos_demo.cli.options import manager_for
from cosmos_demo.errors import UserError
from cosmos_demo.units import count_of

if TYPE_CHECKING:
    from cosmos_demo.engines.manager import Manager

_AT_ONCE_ON_A_SERVER, _MOST_AT_ONCE = 8, 256


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="searched at every depth")
    parser.add_argument("questions", nargs="?", metavar="QUESTION")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="one JSON line a clip"
    )
    parser.add_argument(
        "--parallel", type=int, metavar="N", help="clips at once on a server (default: 8)"
    )
    parser.add_argument("--retry-errors", action="store_true", help="try the error rows again")
    add_question_options(parser)
    add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cosmos_demo.cli.console import Console
    from cosmos_demo.cli.machine import reasoner_notes
    from cosmos_demo.results.batch_file import BatchFile, files_of_batch
    from cosmos_demo.run import RunContext
    from cosmos_demo.workflows.ask import AskWorkflow
    from cosmos_demo.workflows.batch import Batch
    from cosmos_demo.workflows.checks import check_range
    from cosmos_demo.workflows.folder import find_clips

    asked = [] if arguments.questions is None else [arguments.questions]
    (request,) = requests_from(arguments, arguments.folder, asked)
    check_range("--parallel", arguments.parallel, 1, _MOST_AT_ONCE, whole=True)
    contents = find_clips(arguments.folder, files_of_batch(arguments.out))
    names, stop = contents.clips, threading.Event()
    with closing(manager_for(arguments)) as manager, closing(Console()) as console:

        def note_above_bar(text: str) -> None:
            with tqdm.external_write_mode(sys.stderr):
                console.note(text)

        if contents.skipped:
            console.note(contents.skipped_note)
        earlier = None if arguments.model else _earlier_model(arguments, manager)
        model = manager.fetch_reasoner(earlier or arguments.model, RunContext(console.follow))
        manager.names.keep_default()
        if earlier:
            request = replace(request, options=replace(request.options, model=earlier))
            console.note(f"Going on with {model.name}, which {arguments.out} was begun with.")
        ask_workflow = AskWorkflow(manager)
        ask_workflow.budget(model, request.options)
        job = asdict(request.options) | {
            # Two folders of a data set often have the same file names.
            "folder": str(arguments.folder.resolve()),
            "model": model.id,
            "backend": arguments.backend,
            "precision": arguments.precision,
            "question": request.question,
            "task": arguments.task,
            "start": request.start,
            "end": request.end,
            "scan": request.scan,
        }
        with BatchFile(arguments.out, job).opened(
            retry_errors=arguments.retry_errors
        ) as batch_file:
            batch = Batch(ask_workflow, request, names, batch_file, stop, note_above_bar)
            if left := batch.left:
                for note in reasoner_notes(manager, request.options):
                    console.note(note)
                # First, so that a model which cannot load is not held against a clip.
                for event in manager.run(model, None, stop):
                    console.follow(event)
                console.close()
            at_once = 2 if manager.hosts(Reasoner) else arguments.parallel or _AT_ONCE_ON_A_SERVER
            manager.queue_limit.most = max(manager.queue_limit.most, at_once)
            bar = tqdm(total=len(names), initial=len(names) - len(left), unit="clip", mininterval=1)
            with closing(batch.run(at_once)) as written, bar:
                for _ in written:
                    bar.update()
            errors = sum(batch_file.failed[name] for name in names)
        if errors == len(names):
            problem = f"Every clip gave an error, each in its row of {arguments.out}."
            raise UserError(problem, "Mend the cause, and add --retry-errors.")
        summary = f"{count_of(len(names) - errors, 'answer')} and {count_of(errors, 'error')}."
        if skipped := contents.skipped.total():
            summary += f" Skipped {count_of(skipped, 'item')}."
        console.note(summary)
        console.line(str(arguments.out))


def _earlier_model(arguments: argparse.Namespace, manager: "Manager") -> str | None:
    """The model of the rows so far, since a machine's default can change between two runs."""
    from cosmos_demo.backends.registry import BACKENDS
    from cosmos_demo.results.batch_file import first_row

    row = first_row(arguments.out, skip_errors=arguments.retry_errors)
    # A server decides its own model, and a forgotten --server must not start a download.
    if row is None or not manager.hosts(Reasoner):
        return None
    if any(each.name == row.backend and not each.traits.local for each in BACKENDS):
        return None
    model = row.job.get("model")
    return model if isinstance(model, str) else None
