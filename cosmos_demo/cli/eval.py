"""Score a reasoner on your own labels, or on small clips whose truth is known."""

import argparse
import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from cosmos_demo.cli.asking import options_from
from cosmos_demo.cli.batching import add_batch_options, runner_from, template_from
from cosmos_demo.cli.options import manager_for
from cosmos_demo.errors import UserError
from cosmos_demo.run import RunContext

_PER_KIND = 12
_ONLY_WITH_LABELS = (
    *("out", "compare_model", "compare_precision", "compare_server", "parallel", "retry_errors"),
    *("allow_missing", "also", "cameras", "task", "start", "end", "scan", "source_fps"),
    *("prompt_file", "schema"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="a .csv or .jsonl with file and answer columns"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="keep the answers here, to go on from them later"
    )
    parser.add_argument(
        "--compare-model", metavar="ID_OR_FOLDER", help="score this model too, and compare"
    )
    parser.add_argument(
        "--compare-precision",
        type=str.lower,
        metavar="PRECISION",
        help="score this precision too, and compare",
    )
    parser.add_argument(
        "--compare-server",
        metavar="URL",
        help="score this server too, and compare; its key is COSMOS_DEMO_COMPARE_SERVER_KEY",
    )
    parser.add_argument(
        "--per-kind",
        type=int,
        metavar="N",
        help=f"with no --labels: clips of each kind, which --seed picks (default: {_PER_KIND})",
    )
    parser.add_argument("--json", action="store_true", help="print it all as JSON")
    add_batch_options(parser)
    # Greedy, so that two backends differ by their arithmetic and not by luck.
    parser.set_defaults(run=run, temperature=0)


def run(arguments: argparse.Namespace) -> None:
    if arguments.labels:
        if arguments.per_kind is not None:
            raise UserError("--per-kind is for the built-in quiz.", "Leave it or --labels out.")
        _score_labels(arguments)
        return
    given = [f"--{name.replace('_', '-')}" for name in _ONLY_WITH_LABELS if vars(arguments)[name]]
    if given or arguments.questions:
        problem = f"The built-in quiz takes no {given[0] if given else 'question'}."
        raise UserError(problem, "To score your own clips, add --labels FILE.")
    _take_quiz(arguments)


def _score_labels(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.cli.label_report import report_lines
    from cosmos_demo.datasets import read_manifest
    from cosmos_demo.workflows.label_eval import score_on_labels
    from cosmos_demo.workflows.model_setup import ModelSetup

    dataset = read_manifest(arguments.labels, arguments.cameras)
    first = ModelSetup.among(vars(arguments))
    second = first.compared(
        arguments.compare_model, arguments.compare_precision, arguments.compare_server
    )
    with runner_from(arguments, dataset) as runner:
        result = score_on_labels(
            dataset,
            template_from(arguments, dataset),
            runner,
            first,
            second,
            arguments.out,
            allow_missing=arguments.allow_missing,
        )
    lines = [json.dumps(result.as_dict(), indent=1)] if arguments.json else report_lines(result)
    Console().line("\n".join(lines))


def _take_quiz(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.workflows.ask import AskWorkflow
    from cosmos_demo.workflows.checks import check_range
    from cosmos_demo.workflows.evaluate import scores, take_quiz
    from cosmos_demo.workflows.report import engine_words, reasoner_name

    per_kind = _PER_KIND if arguments.per_kind is None else arguments.per_kind
    # Here the seed picks the clips, and not how a reply is sampled.
    seed, arguments.sampling_seed = arguments.sampling_seed or 0, None
    check_range("--per-kind", per_kind, 1, 1000, whole=True)
    check_range("The seed", seed, 0, 2**32 - 1, whole=True)
    options = options_from(arguments)
    with closing(manager_for(arguments)) as manager, closing(Console()) as console:
        marks = take_quiz(AskWorkflow(manager), options, per_kind, seed, RunContext(console.follow))
        done = marks[-1].done
        if arguments.json:
            facts = ("model", "stand_in", "backend", "precision", "device")
            answers = [
                {
                    "kind": mark.item.kind,
                    "question": mark.item.question,
                    "options": mark.item.options,
                    "truth": mark.item.truth,
                    "picked": mark.picked,
                    "answer": mark.done.answer,
                }
                for mark in marks
            ]
            report = {name: getattr(done, name) for name in facts}
            report |= {"seed": seed, "scores": list(map(asdict, scores(marks)))}
            console.line(json.dumps(report | {"answers": answers}, indent=1))
            return
        name = reasoner_name(done.model_name, stand_in=done.stand_in)
        console.line(f"{name}, {engine_words(done.backend, done.precision, done.device)}\n")
        console.line("| Kind | Right | Accuracy | 95% interval | Chance | Unreadable |")
        console.line("| --- | --- | --- | --- | --- | --- |")
        for each in scores(marks):
            console.line(
                f"| {each.kind} | {each.right} of {each.asked} | {each.accuracy:.0%} "
                f"| {each.low:.0%} to {each.high:.0%} | {each.chance:.0%} | {each.unreadable} |"
            )
