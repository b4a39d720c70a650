"""Answer a question about a camera again and again, with no browser."""

import argparse
import json
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from cosmos_demo.cli.asking import add_prompt_options, add_seed, prompts_from
from cosmos_demo.cli.options import add_backend, add_reasoner, add_server, manager_for
from cosmos_demo.errors import Stopped, UserError

if TYPE_CHECKING:
    from cosmos_demo.events import Event
    from cosmos_demo.workflows.watch_camera import WatchRequest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a device such as /dev/video0, an rtsp:// address, or a file to loop",
    )
    parser.add_argument("questions", nargs="?", metavar="QUESTION")
    parser.add_argument("--json", action="store_true", help="print one JSON line an answer")
    parser.add_argument(
        "--every",
        type=float,
        default=0.0,
        metavar="SECONDS",
        help="answer at most this often (default: as often as it can)",
    )
    parser.add_argument("--count", type=int, metavar="N", help="end after N answers")
    parser.add_argument(
        "--think", action="store_false", dest="no_think", help="reason for up to 10 s first"
    )
    add_prompt_options(parser)
    add_seed(parser)
    add_reasoner(parser, inherit=True)
    add_backend(parser, inherit=True)
    add_server(parser, inherit=True)
    parser.add_argument(
        "--max-frames", type=int, metavar="N", help="of the last 4 s (default: 8, fewer on a CPU)"
    )
    parser.add_argument(
        "--max-tokens",
        type=int,
        metavar="N",
        help="longest reply (default: 48; 1024 with --think, --schema or --prompt-file)",
    )
    parser.add_argument(
        "--temperature", type=float, help="0 is greedy (default: the model's recommended one)"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.run import stream_events
    from cosmos_demo.workflows.watch_camera import WatchRequest, watch_camera

    typed = [arguments.questions] if arguments.questions else []
    questions, options = prompts_from(arguments, typed)
    if len(questions) != 1:
        raise UserError("There must be one question.", "Give either a QUESTION or a --prompt-file.")
    request = WatchRequest(
        arguments.source,
        questions[0],
        options,
        arguments.every,
        arguments.count,
        as_written=not typed,
    )
    with (
        closing(manager_for(arguments)) as manager,
        _set_by_sigterm() as stop,
        suppress(Stopped),
        closing(watch_camera(manager, request, partial(stream_events, stop=stop))) as events,
    ):
        _print(request, events, as_json=arguments.json)


def _print(request: "WatchRequest", events: Iterable["Event"], *, as_json: bool) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.events import Observed
    from cosmos_demo.workflows.watch_camera import watch_record

    last, is_first = None, True
    with closing(Console()) as console:
        for event in events:
            if isinstance(event, Observed):
                if is_first and event.done.stand_in:
                    console.note(f"{event.done.model_name} is a small stand-in, not Cosmos.")
                record, is_first = watch_record(request, event), False
                console.line(json.dumps(record) if as_json else _in_words(record))
            elif event != last:
                # It may run for months, so only a change is worth a line in the log.
                console.follow(last := event)


def _in_words(record: dict[str, Any]) -> str:
    seen = datetime.fromisoformat(record["time"]).astimezone()
    said = record["error"] or " ".join(record["answer"].split()) or "(no answer)"
    return f"{seen:%H:%M:%S}  {said}"


@contextmanager
def _set_by_sigterm() -> Iterator[threading.Event]:
    """So that stopping a service also stops a model server that the command started."""
    stop = threading.Event()
    before = signal.signal(signal.SIGTERM, lambda number, frame: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGTERM, before)
