"""Options that the app and its commands share."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from cosmos_demo.catalog.generators import GENERATORS
from cosmos_demo.catalog.reasoners import REASONERS
from cosmos_demo.settings import from_environment, switched_on

if TYPE_CHECKING:
    from cosmos_demo.engines.manager import Manager

_ANY_OTHER = "or a fine-tune's Hub id or folder (default: by machine)"


def add_reasoner(parser: argparse.ArgumentParser, *, inherit: bool = False) -> None:
    """With `inherit`, a value given before the command's name, or in the environment, stands."""
    names = ", ".join(model.name for model in REASONERS.values())
    parser.add_argument(
        "--model",
        metavar="ID_OR_FOLDER",
        default=argparse.SUPPRESS if inherit else from_environment("model"),
        help=f"the reasoner: {names}, {_ANY_OTHER}",
    )
    parser.add_argument(
        "--precision",
        type=str.lower,
        default=argparse.SUPPRESS if inherit else from_environment("precision"),
        help="insist on fp32, bf16, fp16, fp8, nvfp4, int8 or int4 for the reasoner",
    )


def add_generator(parser: argparse.ArgumentParser, *flags: str, inherit: bool = False) -> None:
    names = ", ".join(model.name for model in GENERATORS.values())
    parser.add_argument(
        *flags,
        dest="generator",
        metavar="ID_OR_FOLDER",
        default=argparse.SUPPRESS if inherit else from_environment("generator"),
        help=f"the generator: {names}, {_ANY_OTHER}",
    )
    parser.add_argument(
        "--no-guardrail",
        action="store_true",
        default=argparse.SUPPRESS if inherit else switched_on("no_guardrail"),
        help="generate with Cosmos weights and no screening; every result says so",
    )


def add_backend(parser: argparse.ArgumentParser, *, inherit: bool = False) -> None:
    parser.add_argument(
        "--backend",
        type=str.lower,
        default=argparse.SUPPRESS if inherit else from_environment("backend"),
        help="insist on a backend, such as torch; `doctor` lists them (default: the best)",
    )
    parser.add_argument(
        "--edge-llm",
        metavar="PATH",
        default=argparse.SUPPRESS if inherit else from_environment("edge_llm"),
        help="tensorrt-edgellm-serve, or its environment's folder (default: on the path)",
    )


def add_server(parser: argparse.ArgumentParser, *, inherit: bool = False) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=argparse.SUPPRESS if inherit else from_environment("server"),
        help="reason on this OpenAI-compatible server; its key is COSMOS_DEMO_SERVER_KEY",
    )
    parser.add_argument(
        "--server-dialect",
        type=str.lower,
        metavar="NAME",
        default=argparse.SUPPRESS if inherit else from_environment("server_dialect"),
        help="edge-llm, vllm, nim or other (default: detected)",
    )


def add_generator_server(
    parser: argparse.ArgumentParser, *flags: str, inherit: bool = False
) -> None:
    parser.add_argument(
        *flags,
        dest="generator_server",
        metavar="URL",
        default=argparse.SUPPRESS if inherit else from_environment("generator_server"),
        help="generate on this vLLM-Omni server; its key is COSMOS_DEMO_GENERATOR_SERVER_KEY",
    )


def add_both_models(parser: argparse.ArgumentParser, *, inherit: bool = False) -> None:
    """For what uses a reasoner and a generator, and where each of them runs."""
    add_reasoner(parser, inherit=inherit)
    add_generator(parser, "--generator", inherit=inherit)
    add_backend(parser, inherit=inherit)
    add_server(parser, inherit=inherit)
    add_generator_server(parser, "--generator-server", inherit=inherit)


def manager_for(arguments: argparse.Namespace) -> "Manager":
    from cosmos_demo.backends.server.servers import servers_at
    from cosmos_demo.engines.detect import detect_hardware
    from cosmos_demo.engines.manager import Manager

    return Manager(
        arguments.backend,
        partial(detect_hardware, arguments.edge_llm),
        arguments.precision,
        servers_at(arguments.server, arguments.generator_server, arguments.server_dialect),
    )
