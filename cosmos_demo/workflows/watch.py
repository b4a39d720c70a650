"""Answer a standing question about a camera, again and again, always on its newest frames."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, repeat

from cosmos_demo.answers import is_yes_no_question, parse_yes_no
from cosmos_demo.catalog.reasoners import Family, Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.events import Done, Note, Observed, Progress
from cosmos_demo.media import Clip, crop_to
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.workflows.ask import AskOptions, sampling_for
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.feeds import Feed

FAILING = "Trying again soon"
PAUSED = "Paused while the model serves another request"
RECONNECTING = "Reconnecting"
_USUAL_FRAMES, _LONGEST_SIDE = 8, 640
_BRIEF_TOKENS, _TOKENS, _THINK_SECONDS = 48, 1024, 10
_PAUSE_SECONDS, _SECONDS_AFTER_A_FAULT = 0.2, (2, 5, 15, 30)


@dataclass
class Watcher:
    manager: Manager
    feed: Feed
    question: str
    options: AskOptions
    # Ends a download, if the run's own stop flag is not to.
    ending: threading.Event | None = None
    # Do not ask for a short answer.
    as_written: bool = False
    # Raise a fault in the request itself, such as a wrong model's name, if it comes before any
    # answer. Every other `UserError` is waited out.
    fails_early: bool = False
    _last_seen: float = field(default=0.0, init=False)

    def next_answer(self, run: RunContext) -> Observed:
        """About frames that it has not seen yet. Raises `Stopped` once the run is stopped."""
        pauses = chain(_SECONDS_AFTER_A_FAULT, repeat(_SECONDS_AFTER_A_FAULT[-1]))
        while True:
            run.check()
            newest, trouble, pause = self.feed.newest(), self.feed.trouble, _PAUSE_SECONDS
            try:
                if newest is None:
                    stage = RECONNECTING if trouble else "Waiting for the camera"
                    run.emit(Progress(stage, detail=trouble))
                elif newest[0] != self._last_seen and (observed := self._look(run)):
                    self._last_seen = observed.seen_at
                    return observed
            except Stopped:
                run.check()
                run.emit(Progress(PAUSED))
            except UserError as error:
                if self.fails_early and not self._last_seen and not isinstance(error, Outage):
                    raise
                run.emit(Progress(FAILING, detail=str(error)))
                pause = next(pauses)
            run.stop.wait(pause)

    def _look(self, run: RunContext) -> Observed | None:
        # Apart, so that the frames are taken after a long load and not before it.
        model = self._loaded_model(run)
        usual = min(_USUAL_FRAMES, max(2, self.manager.clip_budget(model).frames // 4))
        if (window := self.feed.window(int(self.options.max_frames or usual))) is None:
            return None
        clip, seen_at = window
        run.emit(Progress("Watching"))
        job = self._job(model.family, clip)
        *events, done = self.manager.run(model, job, ChildStop(run.stop), background=True)
        for event in events:
            if isinstance(event, Note):
                _warn_once(event.text)
        assert isinstance(done, Done)
        if done.finish == "stopped":
            raise Stopped
        closed = self.options.schema is None and is_yes_no_question(self.question)
        # "No obstacles" is a yes to "Is it clear?".
        yes = parse_yes_no(done.answer, outright=True) if closed else None
        return Observed(done, yes, clip.frames[-1], seen_at)

    def _loaded_model(self, run: RunContext) -> Reasoner:
        manager, ending = self.manager, self.ending or run.stop
        model = manager.fetch_reasoner(self.options.model, RunContext(run.emit, ending))
        if not manager.is_ready(model):
            if manager.files(model).find() is None:
                manager.files(model).fetch(RunContext(run.emit, ending))
            background = not manager.builds_at_load(model)
            stop = ChildStop(run.stop if background else ending)
            for event in manager.run(model, None, stop, background=background):
                run.emit(event)
        return model

    def _job(self, family: Family, clip: Clip) -> ReasonJob:
        options, question = self.options, well_formed(self.question).strip()
        height, width = clip.frames[0].shape[:2]
        size = fit_size((width, height), None, min(_LONGEST_SIDE, family.max_side))
        is_brief = not (self.as_written or options.schema)
        if is_brief and is_yes_no_question(question):
            question += " Begin with yes or no, then say why in a few words."
        elif is_brief:
            question += " Answer in one sentence."
        usual = _BRIEF_TOKENS if is_brief and not options.think else _TOKENS
        return ReasonJob(
            replace(clip, frames=[crop_to(frame, size) for frame in clip.frames]),
            options.think,
            options.worded(question),
            sampling_for(family, options),
            int(options.max_tokens or min(family.max_tokens, usual)),
            think_seconds=_THINK_SECONDS,
            once=True,
            **options.job_settings,
        )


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
    watcher = Watcher(manager, feed, question, options, ending)
    with suppress(Stopped):
        while True:
            run.emit(watcher.next_answer(run))


@lru_cache(maxsize=32)
def _warn_once(text: str) -> None:
    """A note would come again with every look, and only the app's owner can act on it."""
    logging.getLogger("cosmos_demo").warning("%s", text)
