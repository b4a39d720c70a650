"""Answer a standing question about a camera, again and again, always on its newest frames."""

import logging
import threading
from dataclasses import replace
from functools import lru_cache

from cosmos_demo.answers import is_yes_no_question, parse_yes_no
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Done, Note, Observed, Progress
from cosmos_demo.media import crop_to
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.workflows.ask import AskOptions, sampling_for
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.feeds import Feed

FAILING = "Trying again soon"
PAUSED = "Paused while the model serves another request"
RECONNECTING = "Reconnecting"
_MOST_FRAMES, _LONGEST_SIDE = 8, 640
_TOKENS, _THINKING_TOKENS, _THINK_SECONDS = 48, 1024, 10
_PAUSE_SECONDS, _SECONDS_AFTER_A_FAULT = 0.2, (2, 5, 15, 30)


def watch(
    manager: Manager,
    feed: Feed,
    question: str,
    options: AskOptions,
    run: RunContext,
    ending: threading.Event | None = None,
) -> None:
    """Emits an `Observed` for each answer, until `stop` is set. It outlasts every `UserError`.

    A download goes on until `ending`, since every change of tab or question sets `stop`.
    """
    last_seen, faults = 0.0, 0
    while not run.stop.is_set():
        newest = feed.newest()
        if newest is None or newest[0] == last_seen:
            if newest is None:
                run.emit(
                    Progress(
                        RECONNECTING if feed.trouble else "Waiting for the camera",
                        None,
                        feed.trouble,
                    )
                )
            run.stop.wait(_PAUSE_SECONDS)
            continue
        try:
            last_seen, faults = (
                _look(manager, feed, question, options, run, ending or run.stop),
                0,
            )
        except Stopped:
            run.emit(Progress(PAUSED))
            run.stop.wait(_PAUSE_SECONDS)
        except UserError as error:
            run.emit(Progress(FAILING, detail=str(error)))
            run.stop.wait(_SECONDS_AFTER_A_FAULT[min(faults, len(_SECONDS_AFTER_A_FAULT) - 1)])
            faults += 1


@lru_cache(maxsize=32)
def _warn_once(text: str) -> None:
    """A note would come again with every look, and only the app's owner can act on it."""
    logging.getLogger("cosmos_demo").warning("%s", text)


def _look(
    manager: Manager,
    feed: Feed,
    question: str,
    options: AskOptions,
    run: RunContext,
    ending: threading.Event,
) -> float:
    model = manager.fetch_reasoner(options.model, RunContext(run.emit, ending))
    if not manager.is_ready(model):
        # Apart, so that the frames are taken after a long load and not before it.
        if manager.files(model).find() is None:
            manager.files(model).fetch(RunContext(run.emit, ending))
        background = not manager.builds_at_load(model)
        stop = ChildStop(run.stop if background else ending)
        for event in manager.run(model, None, stop, background=background):
            run.emit(event)
    if (
        window := feed.window(min(_MOST_FRAMES, max(2, manager.clip_budget(model).frames // 4)))
    ) is None:
        return 0.0
    clip, seen_at = window
    height, width = clip.frames[0].shape[:2]
    size = fit_size((width, height), None, min(_LONGEST_SIDE, model.family.max_side))
    closed = is_yes_no_question(question)
    manner = (
        "Begin with yes or no, then say why in a few words."
        if closed
        else "Answer in one sentence."
    )
    job = ReasonJob(
        replace(clip, frames=[crop_to(frame, size) for frame in clip.frames]),
        options.think,
        f"{well_formed(question).strip()} {manner}",
        sampling_for(model.family, options),
        min(model.family.max_tokens, _THINKING_TOKENS if options.think else _TOKENS),
        think_seconds=_THINK_SECONDS,
        once=True,
    )
    run.emit(Progress("Watching"))
    *events, done = manager.run(model, job, ChildStop(run.stop), background=True)
    for event in events:
        if isinstance(event, Note):
            _warn_once(event.text)
    assert isinstance(done, Done)
    if done.finish == "stopped":
        raise Stopped
    run.emit(
        Observed(done, parse_yes_no(done.answer) if closed else None, clip.frames[-1], seen_at)
    )
    return seen_at
