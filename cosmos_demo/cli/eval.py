"""Score a reasoner on small clips whose truth is known."""

import argparse
import json
from contextlib import closing
from dataclasses import asdict

from cosmos_demo.cli.asking import add_model_options, options_from
from cosmos_demo.cli.options import manager_for
from cosmos_demo.run import RunContext


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--per-kind", type=int, default=12, metavar="N", help="clips of each kind (default: 12)"
    )
    parser.add_argument("--seed", type=int, default=0, help="which clips (default: 0)")
    add_model_options(parser)
    parser.add_argument(
        "--json", action="store_true", help="print it all, each answer too, as JSON"
    )
    # Greedy, so that two backends differ by their arithmetic and not by luck.
    parser.set_defaults(run=run, temperature=0)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.workflows.ask import AskWorkflow
    from cosmos_demo.workflows.checks import check_range
    from cosmos_demo.workflows.evaluate import scores, take_quiz
    from cosmos_demo.workflows.report import engine_words, reasoner_name

    check_range("--per-kind", arguments.per_kind, 1, 1000, whole=True)
    check_range("The seed", arguments.seed, 0, 2**32 - 1, whole=True)
    options, quiz = options_from(arguments), (arguments.per_kind, arguments.seed)
    with closing(manager_for(arguments)) as manager, closing(Console()) as console:
        marks = take_quiz(AskWorkflow(manager), options, *quiz, RunContext(console.follow))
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
            report |= {"seed": arguments.seed, "scores": list(map(asdict, scores(marks)))}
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
