"""Build a model's TensorRT engine, and check it against PyTorch."""

import argparse
import threading
from contextlib import closing
from pathlib import Path

from cosmos_demo.events import Note, Progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="ID_OR_FOLDER",
        default=argparse.SUPPRESS,
        help="a Cosmos reasoner, or an NVFP4 generator (default: this machine's reasoner)",
    )
    parser.add_argument(
        "--precision",
        type=str.lower,
        default=argparse.SUPPRESS,
        help="fp8, bf16, fp16 or nvfp4 (default: the GPU's best, then the next if that fails)",
    )
    parser.add_argument(
        "--assume", metavar="GPU", help="build for another machine, such as rtx-5090"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the engine and its ONNX graphs there"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.backends.base import BuildRequest
    from cosmos_demo.cli.console import Console
    from cosmos_demo.engines.defaults import default_reasoner
    from cosmos_demo.engines.machines import assumed_machine
    from cosmos_demo.engines.manager import Manager
    from cosmos_demo.hub import has_token

    manager, name = Manager(), arguments.model
    assumed = assumed_machine(arguments.assume) if arguments.assume else None
    if assumed and name is None:
        name = default_reasoner(assumed, reason2_opens=has_token()).model.id
    out = arguments.out and arguments.out.absolute()
    order = BuildRequest(manager.names.to_build(name), arguments.precision, assumed, out)
    with closing(Console()) as console, closing(manager.build(order, threading.Event())) as events:
        for event in events:
            if isinstance(event, Progress):
                console.progress(event)
            elif isinstance(event, Note):
                console.line(event.text)
