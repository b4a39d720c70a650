"""Ask one question about every clip in a folder."""

import os
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from cosmos_demo.errors import Outage, UserError
from cosmos_demo.run import ChildStop, check
from cosmos_demo.workflows.ask import AskRequest, AskWorkflow
from cosmos_demo.workflows.outcome import Outcome

# By name only to pass over labels and notes. What a file is, its content decides.
_SUFFIXES = frozenset(
    (
        *("mp4", "m4v", "mov", "mkv", "webm", "avi", "ts", "mts", "m2ts", "mpg", "mpeg", "flv"),
        *("wmv", "asf", "ogv", "mxf", "3gp", "dav", "h264", "264", "h265", "265", "hevc", "y4m"),
        *("mjpeg", "mjpg", "gif", "jpg", "jpeg", "png", "webp", "heic", "heif", "avif", "bmp"),
        *("tif", "tiff"),
    )
)
_POLL_SECONDS = 0.2
_OUTAGES_IN_A_ROW = 5


def find_clips(folder: Path) -> list[str]:
    """Relative to `folder`, at any depth. Hidden files and folders are passed over."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.", "For one file, use `cosmos-demo ask`.")

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename} cannot be read.", "Check its permissions.") from error

    names, seen = [], set()
    for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            if name.rpartition(".")[2].lower() in _SUFFIXES and not name.startswith("."):
                names.append((Path(place) / name).relative_to(folder).as_posix())
    if not names:
        raise UserError(f"{folder} has no videos or pictures.", "Check the path.")
    return sorted(names)


def label_clips(
    ask_workflow: AskWorkflow,
    request: AskRequest,
    names: list[str],
    at_once: int,
    stop: threading.Event,
) -> Generator[tuple[str, dict[str, Any]], None, None]:
    """A row for each name in the folder `request.media`, as it finishes.

    A local model computes one at a time, so the second of `at_once` is decoded meanwhile. A clip
    that meets an `Outage` gets no row, so the next run asks again. That is raised at the end, or
    after a few in a row.
    """
    waiting: Iterator[str] = iter(names)
    running: dict[Future[dict[str, Any]], str] = {}
    ending, in_a_row = ChildStop(stop), 0
    skipped: dict[str, Outage] = {}
    with ThreadPoolExecutor(at_once) as threads:
        try:
            while in_a_row < _OUTAGES_IN_A_ROW:
                for name in islice(waiting, at_once - len(running)):
                    one = replace(request, media=request.media / name)
                    running[threads.submit(_row, ask_workflow, one, ChildStop(ending))] = name
                if not running:
                    break
                finished, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
                for future in finished:
                    name = running.pop(future)
                    try:
                        row, in_a_row = future.result(), 0
                    except Outage as outage:
                        skipped[name], in_a_row = outage, in_a_row + 1
                    else:
                        yield name, row
        finally:
            ending.set()
    if skipped:
        name, last = skipped.popitem()
        more = f" and {len(skipped)} more" if skipped else ""
        raise Outage(
            f"No row was written for {name}{more}. {last.problem}",
            f"{last.remedy} The same command goes on.",
        )


def _row(ask_workflow: AskWorkflow, request: AskRequest, stop: threading.Event) -> dict[str, Any]:
    outcome = Outcome(request)
    try:
        for event in ask_workflow.ask(request, stop):
            outcome.apply(event)
    except UserError as error:
        # A fault of the machine's or the server's would mark every remaining clip as bad.
        if isinstance(error, Outage):
            raise
        return {"error": str(error)}
    check(stop)
    return outcome.record()
