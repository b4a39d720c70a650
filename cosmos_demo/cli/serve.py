"""Start the app."""

import argparse
import os
import sys

from cosmos_demo.cli.options import (
    add_both_models,
    manager_for,
)
from cosmos_demo.settings import Settings, from_environment, switched_on, variables_set


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host",
        default=from_environment(
            "host", "0.0.0.0" if os.environ.get("SPACE_ID") else Settings.host
        ),
        help="the address to listen on (default: %(default)s)",
    )
    parser.add_argument(
        "--port",
        default=from_environment("port"),
        help="the port to listen on (default: the first free one from 7860)",
    )
    add_both_models(parser)
    parser.add_argument(
        "--shared",
        action="store_true",
        default=switched_on("shared"),
        help="give each visitor a gallery of their own (default: on, unless on loopback)",
    )
    parser.add_argument(
        "--no-browser",
        action="store_true",
        default=switched_on("no_browser"),
        help="do not open the page in a browser",
    )
    parser.add_argument(
        "--auth",
        metavar="USER:PASSWORD",
        default=from_environment("auth"),
        help="ask for a login; as COSMOS_DEMO_AUTH, it stays out of the list of processes",
    )
    parser.add_argument(
        "--mcp",
        action="store_true",
        default=switched_on("mcp"),
        help="offer ask and generate over MCP",
    )
    parser.add_argument(
        "--camera",
        metavar="SOURCE",
        default=from_environment("camera"),
        help="for Live: a device such as /dev/video0, an rtsp:// address, or a file to loop",
    )
    parser.add_argument(
        "--kiosk",
        action="store_true",
        default=switched_on("kiosk"),
        help="a full-screen touch page that needs no network; run `prepare` first",
    )
    parser.add_argument(
        "--idle",
        metavar="SECONDS",
        default=from_environment("idle", str(Settings.idle_seconds)),
        help="how soon the kiosk forgets a visitor (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    # Read once, as the Hub's library is imported.
    with variables_set({"HF_HUB_OFFLINE": "1"} if settings.kiosk else {}):
        from cosmos_demo.ui.server import serve

        serve(settings, manager_for(arguments))


def settings_from(arguments: argparse.Namespace) -> Settings:
    from pydantic import TypeAdapter, ValidationError

    renamed = {
        "browser": not arguments.no_browser,
        "guardrail": not arguments.no_guardrail,
        "idle_seconds": arguments.idle,
    }
    try:
        return TypeAdapter(Settings).validate_python(vars(arguments) | renamed)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]).removesuffix("_seconds")
        problem = f"--{name} (or COSMOS_DEMO_{name.upper()}) cannot be {fault['input']!r}."
        print(f"cosmos-demo: {problem} {fault['msg']}.", file=sys.stderr)
        raise SystemExit(2) from None  # As for any other mistake in the arguments.
