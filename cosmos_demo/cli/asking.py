"""The options that `ask`, `batch` and `eval` share."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.cli.options import add_backend, add_reasoner, add_server
from cosmos_demo.errors import UserError

if TYPE_CHECKING:
    from cosmos_demo.workflows.ask import AskOptions, AskRequest


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add_reasoner(parser, inherit=True)
    add_backend(parser, inherit=True)
    add_server(parser, inherit=True)
    parser.add_argument(
        "--fps", type=float, default=4.0, help="frames to sample a second (default: 4)"
    )
    parser.add_argument(
        "--max-frames",
        type=int,
        metavar="N",
        help="thin to N frames (default: 64, or fewer on a CPU)",
    )
    parser.add_argument(
        "--clip-tokens",
        type=int,
        metavar="N",
        help="tokens for all frames together; more shows finer detail (default: by machine)",
    )
    parser.add_argument(
        "--max-tokens", type=int, metavar="N", help="longest reply (default: 4096; stand-in 384)"
    )
    parser.add_argument(
        "--temperature", type=float, help="0 is greedy (default: the model's recommended one)"
    )
    parser.add_argument("--no-think", action="store_true", help="answer without reasoning first")


def add_question_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task", choices=TASKS, help="a ready-made question; QUESTION then says what to focus on"
    )
    parser.add_argument(
        "--start",
        "--at",
        type=_seconds,
        default=0.0,
        metavar="TIME",
        help="where to begin, as 90 or 1:30; for locate and trajectory, the frame",
    )
    parser.add_argument("--end", type=_seconds, metavar="TIME", help="where to end")
    parser.add_argument(
        "--scan", action="store_true", help="go through a long clip window by window first"
    )
    add_source_fps(parser)


def add_source_fps(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source-fps",
        type=float,
        metavar="FPS",
        help="the rate at which a video with no timestamps, such as a .h264 file, was recorded",
    )


def options_from(arguments: argparse.Namespace) -> "AskOptions":
    from cosmos_demo.workflows.ask import AskOptions

    return AskOptions(
        model=arguments.model,
        think=not arguments.no_think,
        fps=arguments.fps,
        max_frames=arguments.max_frames,
        max_tokens=arguments.max_tokens,
        temperature=arguments.temperature,
        source_fps=getattr(arguments, "source_fps", None),  # `eval` draws its own clips.
        clip_tokens=arguments.clip_tokens,
    )


def requests_from(
    arguments: argparse.Namespace, media: Path, questions: list[str]
) -> list["AskRequest"]:
    """The task and the scan go with the first question, and the others follow up on it."""
    from cosmos_demo.workflows.ask import AskRequest

    if not (questions or arguments.task):
        raise UserError("There is no question.", "Give one, or a --task.")
    question, *later = questions or [""]
    first = AskRequest(
        media,
        question,
        options_from(arguments),
        task=TASKS.get(arguments.task),
        start=arguments.start,
        end=arguments.end,
        scan=arguments.scan,
    )
    return [first, *map(first.follow_up, later)]


def _seconds(text: str) -> float:
    try:
        parts = [float(part) for part in text.removesuffix("s").split(":")]
    except ValueError:
        parts = []
    if not (1 <= len(parts) <= 3 and all(0 <= part < math.inf for part in parts)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90 or 1:30")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
