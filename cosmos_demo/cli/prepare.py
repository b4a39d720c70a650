"""Download, build, time and record all that the kiosk needs, so that it can run offline."""

import argparse
from contextlib import closing

from cosmos_demo.cli.options import (
    add_both_models,
    manager_for,
)
from cosmos_demo.cli.serve import settings_from
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of


def configure(parser: argparse.ArgumentParser) -> None:
    add_both_models(parser, inherit=True)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.workflows.prepare import prepare

    with closing(manager_for(arguments)) as manager, closing(Console()) as console:
        prepared = prepare(manager, settings_from(arguments), RunContext(console.follow))
        answers, results = (
            count_of(len(prepared.answers), "answer"),
            count_of(len(prepared.results), "result"),
        )
        console.line(f"Recorded {answers} and {results}. Start it with the same flags and --kiosk.")
