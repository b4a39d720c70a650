"""Say what runs on this machine, on which backend, and why."""

import argparse
import json
import textwrap
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from cosmos_demo.catalog.generators import ALL_GENERATORS, GENERATORS, Generator
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.cli.options import (
    add_both_models,
    manager_for,
)
from cosmos_demo.errors import UserError
from cosmos_demo.units import format_bytes

if TYPE_CHECKING:
    from cosmos_demo.workflows.status import MachineStatus, ModelStatus

_WIDTH = 100


def configure(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--assume", metavar="GPU", help="plan for a named machine, such as t4, orin-nano or macbook"
    )
    where.add_argument(
        "--smoke", action="store_true", help="ask one short question, and make one small image"
    )
    parser.add_argument("--json", action="store_true", help="print it all as JSON")
    add_both_models(parser, inherit=True)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.engines.machines import assumed_machine
    from cosmos_demo.workflows.ask import AskWorkflow
    from cosmos_demo.workflows.generate import GenerateWorkflow
    from cosmos_demo.workflows.smoke import smoke_test
    from cosmos_demo.workflows.status import machine_status

    assumed = assumed_machine(arguments.assume) if arguments.assume else None
    manager, names = manager_for(arguments), (arguments.model, arguments.generator)
    models: list[Reasoner | Generator] = [*REASONERS.values(), *ALL_GENERATORS.values()]
    if arguments.model and manager.hosts(Reasoner):
        models.append(manager.reasoner(arguments.model))
    if arguments.generator and manager.hosts(Generator):
        models.append(manager.generator(arguments.generator))
    found, trials = machine_status(manager, models, assumed, names), []
    with closing(Console()) as console:
        if not arguments.json:
            console.line(_describe(found))
        if arguments.smoke:
            generate_workflow = GenerateWorkflow(manager, guardrail=not arguments.no_guardrail)
            for trial in smoke_test(
                AskWorkflow(manager), generate_workflow, *names, console.follow
            ):
                trials.append(trial)
                verdict = "passed" if trial.passed else f"FAILED at “{trial.failed_step}”"
                if not arguments.json:
                    console.line(f"Smoke test, {trial.name}: {verdict}. {trial.detail}")
        if arguments.json:
            smoke = {"smoke": list(map(asdict, trials))} if trials else {}
            console.line(json.dumps(found.as_dict() | smoke, indent=1))
    if failed := [trial for trial in trials if not trial.passed]:
        raise UserError(f"The smoke test failed at “{failed[0].failed_step}”.", failed[0].detail)


def _describe(found: "MachineStatus") -> str:
    from cosmos_demo.workflows.status import machine_facts

    hardware = found.hardware
    facts = [*machine_facts(hardware), f"{format_bytes(hardware.memory.free)} free"]
    lines = [f"{hardware.device_name}{' (assumed)' * found.assumed}: {', '.join(facts)}"]
    if hardware.trouble:
        lines.append(str(hardware.trouble))
    lines.append(" ".join([*found.problems, found.defaults_sentence()]).strip())
    by_name = ALL_GENERATORS.keys() - GENERATORS.keys()
    brief = [each for key, each in found.models.items() if key in by_name and not each.default]
    for kind, heading in (("reasoner", "Ask"), ("generator", "Generate")):
        lines += ["", heading]
        for status in found.models.values():
            lines += _describe_model(status) if status.kind == kind and status not in brief else []
    return "\n".join([*lines, *_describe_briefly(brief)])


def _describe_briefly(statuses: list["ModelStatus"]) -> list[str]:
    """Models of one size share a reason. The last is that of the backend that needs least."""
    by_reason: dict[str, list[ModelStatus]] = {}
    for status in statuses:
        by_reason.setdefault(status.reasons[0 if status.backend else -1], []).append(status)
    lines = ["", "Generate, if named with --generator"] if statuses else []
    for reason, alike in by_reason.items():
        for status in alike:
            lines += _describe_model(
                replace(status, reasons=[reason] if status is alike[-1] else [], advice="")
            )
    return lines


def _describe_model(status: "ModelStatus") -> list[str]:
    runs = status.label or "cannot run"
    lines = [f"  {status.name}: {runs}" + "".join(f" [{mark}]" for mark in status.marks())]
    for reason in status.reasons:
        lines += textwrap.wrap(reason, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 8)
    return [*lines, f"      To improve it: {status.advice}"] if status.advice else lines
