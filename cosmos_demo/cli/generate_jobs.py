"""`generate --jobs`: its options, and what it shows in the terminal."""

import argparse
import json
from contextlib import closing
from pathlib import Path

from cosmos_demo.cli.options import manager_for
from cosmos_demo.errors import UserError
from cosmos_demo.units import count_of


def add_job_options(parser: argparse.ArgumentParser) -> None:
    jobs = parser.add_argument_group("jobs in bulk")
    jobs.add_argument(
        "--jobs",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="NVIDIA's .json, .jsonl or .yaml, or a .txt of prompts; --out is then a folder",
    )
    jobs.add_argument(
        "--keep-above",
        type=float,
        metavar="SCORE",
        help="have the reasoner score each from 1 to 5, and list only those above this",
    )
    jobs.add_argument(
        "--parallel", type=int, metavar="N", help="jobs at once on a server (default: 4)"
    )


def wants_jobs(arguments: argparse.Namespace) -> bool:
    """Refuses options that belong to the other way of running."""
    if not arguments.jobs:
        if arguments.keep_above is not None or arguments.parallel is not None:
            problem = "--keep-above and --parallel are for jobs in bulk."
            raise UserError(problem, "Add --jobs FILE. For one prompt, see --best-of.")
        return False
    if arguments.prompt is not None or arguments.prompt_file:
        raise UserError("There is a prompt, and there are jobs too.", "Leave one out.")
    if arguments.best_of is not None:
        raise UserError("--best-of is for one prompt.", "Give a job num_outputs, and --keep-above.")
    if arguments.expand:
        raise UserError("--expand is for one prompt.", "Give each job a JSON prompt.")
    return True


def run_jobs(arguments: argparse.Namespace) -> None:
    from cosmos_demo.catalog import Generator
    from cosmos_demo.cli.console import Console
    from cosmos_demo.cli.generation import settings_from
    from cosmos_demo.cli.machine import machine_notes
    from cosmos_demo.run import RunContext
    from cosmos_demo.workflows.generate import GenerateWorkflow
    from cosmos_demo.workflows.jobs.files import read_jobs
    from cosmos_demo.workflows.jobs.requests import Common
    from cosmos_demo.workflows.jobs.runner import JobsRun

    common = Common(*settings_from(arguments))
    written = [job for file in arguments.jobs for job in read_jobs(file)]
    with closing(manager_for(arguments)) as manager, closing(Console()) as console:
        jobs = JobsRun(
            GenerateWorkflow(manager, guardrail=not arguments.no_guardrail),
            arguments.out,
            RunContext(console.follow),
            keep_above=arguments.keep_above,
            reasoner=arguments.model,
            parallel=arguments.parallel,
        )
        # First, since what is wrong with a job may be only that this model is the default.
        default = None if arguments.generator else manager.names.default_generator()
        for note in machine_notes(manager, default, hosted=manager.hosts(Generator)):
            console.note(note)
        result = jobs.complete(written, common)
        console.line(json.dumps(result.as_dict()) if arguments.json else str(result.manifest))
    if result.errors:
        problem = f"{count_of(len(result.errors), 'job')} failed, as said above."
        raise UserError(problem, "The same command tries only those again.")
