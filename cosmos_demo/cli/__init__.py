"""The `cosmos-demo` command. Heavy imports wait until a command runs, so `--help` is instant."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from cosmos_demo import __version__
from cosmos_demo.cli import (
    ask,
    batch,
    bench,
    build,
    doctor,
    eval,
    generate,
    prepare,
    quantize,
    serve,
    space,
    watch,
)
from cosmos_demo.errors import UserError
from cosmos_demo.settings import variables_set

_INTERRUPTED = 130
_LIBRARY_DEFAULTS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DIFFUSERS_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
}


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A console may lack a model's characters.
    arguments = _parse(argv)
    try:
        _run(arguments)
    except UserError as error:
        print(f"cosmos-demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.proxies import proxy_variables

    variables = {name: os.environ.get(name, value) for name, value in _LIBRARY_DEFAULTS.items()}
    with variables_set(variables | proxy_variables(arguments.host)), warnings.catch_warnings():
        if not sys.warnoptions:
            # The libraries warn each other of deprecations, which a user can do nothing about.
            warnings.filterwarnings("ignore", module=r"torch(vision)?\.")
        arguments.run(arguments)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # Before Python 3.12, argparse takes questions that may be absent as absent after any option.
    words = [word for word in rest if word != "--"]
    no_flags = rest[:1] == ["--"] or not any(word.startswith("-") for word in words)
    if words and no_flags and "questions" in arguments:
        if isinstance(arguments.questions, list):
            arguments.questions, rest = arguments.questions + words, []
        elif arguments.questions is None:
            arguments.questions, *rest = words
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cosmos-demo",
        description="Try NVIDIA's Cosmos world models. With no command, it starts the app.",
        epilog="Each option of the app can also be set as COSMOS_DEMO_<OPTION>.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    serve.configure(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    using = (ask, generate, batch, eval, watch)
    for command in (*using, doctor, build, bench, quantize, prepare, space):
        name, about = command.__name__.rpartition(".")[2], command.__doc__
        command.configure(
            commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        )
    return parser
