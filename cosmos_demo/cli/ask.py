"""Answer questions about a video or picture."""

import argparse
from contextlib import closing
from pathlib import Path

from cosmos_demo.cli.asking import add_model_options, add_question_options, requests_from
from cosmos_demo.cli.options import manager_for


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a video, a picture or a folder of numbered frames"
    )
    parser.add_argument(
        "questions", nargs="*", metavar="QUESTION", help="several are one conversation"
    )
    parser.add_argument(
        "--also",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="another clip or picture, such as a second camera; may be repeated",
    )
    add_question_options(parser)
    add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON line a question")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FILE",
        help="save the conversation as .json or .md, or its events as .vtt",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.conversation import converse
    from cosmos_demo.workflows.ask import AskWorkflow

    requests = requests_from(arguments, arguments.file, arguments.questions)
    with closing(manager_for(arguments)) as manager:
        converse(AskWorkflow(manager), requests, as_json=arguments.json, export=arguments.export)
