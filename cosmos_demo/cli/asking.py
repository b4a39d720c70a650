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

_PLAIN_OPTIONS = (
    "fps",
    "max_frames",
    "max_tokens",
    "temperature",
    "source_fps",
    "clip_tokens",
    "system",
)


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
    add_prompt_options(parser)
    add_seed(parser)


def add_prompt_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--system", metavar="TEXT", help="the system prompt (default: the model's)")
    parser.add_argument(
        "--prompt-file", type=Path, metavar="FILE", help="the question, as text or NVIDIA's YAML"
    )
    parser.add_argument(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="fill {NAME} in the prompt; may be repeated",
    )
    parser.add_argument(
        "--schema", type=Path, metavar="FILE", help="a JSON Schema that the answer must fit"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    # `eval` has a `seed` of its own, which picks its clips.
    parser.add_argument(
        "--seed",
        type=int,
        dest="sampling_seed",
        metavar="N",
        help="sample the same way each time (default: a new way)",
    )


def add_source_fps(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source-fps",
        type=float,
        metavar="FPS",
        help="the rate at which a video with no timestamps, such as a .h264 file or a folder of "
        "frames, was recorded",
    )


def options_from(arguments: argparse.Namespace) -> "AskOptions":
    return prompts_from(arguments, [], per_row=True)[1]


def prompts_from(
    arguments: argparse.Namespace, questions: list[str], *, per_row: bool = False
) -> tuple[list[str], "AskOptions"]:
    """The questions and options, with the prompt file's, and with `--set` filled in.

    With `per_row`, there is one question at most, and a data set's rows fill what is left.
    """
    from cosmos_demo.answers.schema import read_schema
    from cosmos_demo.workflows.ask import AskOptions
    from cosmos_demo.workflows.prompt_file import gather_prompts

    given = vars(arguments).get  # Not every command has every option.
    options = {
        "model": arguments.model,
        "think": not arguments.no_think,
        "seed": given("sampling_seed"),
        "schema": given("schema") and read_schema(arguments.schema),
        **{name: given(name) for name in _PLAIN_OPTIONS},
    }
    values = dict(given("set") or ())
    prompts = gather_prompts(questions, options, given("prompt_file"), values, per_row=per_row)
    return prompts.questions, AskOptions(**prompts.options)


def requests_from(
    arguments: argparse.Namespace, media: Path, questions: list[str]
) -> list["AskRequest"]:
    """The task and the scan go with the first question, and the others follow up on it."""
    from cosmos_demo.workflows.ask import AskRequest

    questions, options = prompts_from(arguments, questions)
    if not (questions or arguments.task):
        raise UserError("There is no question.", "Give one, a --prompt-file or a --task.")
    question, *later = questions or [""]
    first = AskRequest(
        media,
        question,
        options,
        task=TASKS.get(arguments.task),
        start=arguments.start,
        end=arguments.end,
        scan=arguments.scan,
        also=tuple(getattr(arguments, "also", ())),
    )
    return [first, *map(first.follow_up, later)]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value


def _seconds(text: str) -> float:
    try:
        parts = [float(part) for part in text.removesuffix("s").split(":")]
    except ValueError:
        parts = []
    if not (1 <= len(parts) <= 3 and all(0 <= part < math.inf for part in parts)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90 or 1:30")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
