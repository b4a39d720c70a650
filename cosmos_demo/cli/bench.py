"""Compare the backends that run on this machine, in a table to paste into a report."""

import argparse
import platform
import threading
from contextlib import closing
from functools import partial
from importlib import metadata

from cosmos_demo import __version__
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.cli.options import add_generator, add_reasoner
from cosmos_demo.run import RunContext


def configure(parser: argparse.ArgumentParser) -> None:
    add_reasoner(parser, inherit=True)
    add_generator(parser, "--generator", inherit=True)
    parser.add_argument("--only", choices=("ask", "generate"), help="time just that tab's model")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.engines.detect import detect_hardware
    from cosmos_demo.engines.manager import Manager
    from cosmos_demo.run import stream_events
    from cosmos_demo.workflows.compare import Timing, compare_backends
    from cosmos_demo.workflows.status import machine_facts

    manager, stop = Manager(detect=partial(detect_hardware, arguments.edge_llm)), threading.Event()
    models: list[Reasoner | Generator] = [
        *([manager.reasoner(arguments.model)] if arguments.only != "generate" else []),
        *([manager.generator(arguments.generator)] if arguments.only != "ask" else []),
    ]
    timings: list[Timing] = []

    def work(run: RunContext) -> None:
        for model in models:
            timings.extend(compare_backends(manager, model, run))

    with closing(Console()) as console, closing(stream_events(work, stop)) as events:
        for event in events:
            console.follow(event)
        hardware = manager.hardware()
        software = [f"Cosmos Demo {__version__}", f"torch {metadata.version('torch')}"]
        facts = [hardware.device_name, *machine_facts(hardware), *software, platform.platform()]
        console.line(f"{', '.join(facts)}\n")
        console.line("| Model | Backend | Memory reserved | Result |\n| --- | --- | --- | --- |")
        for each in timings:
            console.line(f"| {each.model} | {each.backend} | {each.memory} | {each.result} |")
