"""Keep the kiosk's models warm, and start the app afresh if that no longer helps."""

import logging
import os
import sys
import threading
from contextlib import suppress

from cosmos_demo.catalog import Generator, Reasoner
from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.events import Event, Progress, Sampled
from cosmos_demo.examples import load_examples
from cosmos_demo.models.reasoners.job import PrefillJob
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.ui.context import App
from cosmos_demo.ui.kiosk.exhibits import Exhibits, gather
from cosmos_demo.workflows.ask import AskOptions
from cosmos_demo.workflows.report import progress_text
from cosmos_demo.workflows.warm_up import warm_up

_SECONDS_BETWEEN_TRIES = 5
_TRIES_BEFORE_OPENING = 24
# After a fault in CUDA itself, only a new process gets the GPU back.
_FAULTS_BEFORE_RESTART = 3
_SECONDS_TO_END = 30


class Keeper:
    def __init__(self, app: App) -> None:
        self._app = app
        # None until the models are warm.
        self.exhibits: Exhibits | None = None
        self.status = "Starting"
        self._faults = 0
        self._warming = threading.Lock()

    def start_warming(self) -> None:
        threading.Thread(target=self._warm, name="kiosk-warm-up").start()

    def note_success(self) -> None:
        self._faults = 0

    def note_fault(self) -> None:
        self._faults += 1
        if self._faults < _FAULTS_BEFORE_RESTART:
            self.start_warming()
        else:
            self.give_up()

    def give_up(self) -> None:
        print("The models keep failing, so the app ends, to be started afresh.", file=sys.stderr)
        self._app.ending.set()
        # A thread that is stuck in the GPU's driver would hold the process for ever.
        last_resort = threading.Timer(_SECONDS_TO_END, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()

    def _warm(self) -> None:
        app = self._app
        with self._warming, suppress(Stopped):
            try:
                self._load()
                self.exhibits = self.exhibits or gather(app)
            except Stopped:
                raise
            except Exception as error:
                logging.getLogger("cosmos_demo").error("Warming up failed", exc_info=error)
                self.note_fault()

    def _load(self) -> None:
        app = self._app
        for attempt in range(_TRIES_BEFORE_OPENING):
            failures = warm_up(app.manager, app.settings, RunContext(self._show, app.ending))
            for failure in [] if attempt else failures:
                print(f"{failure} For a kiosk, run `cosmos-demo prepare` first.", file=sys.stderr)
            # A server may have been switched on at the same moment. Nothing else mends by waiting.
            all_local = app.manager.hosts(Reasoner) and app.manager.hosts(Generator)
            if all_local or not any(isinstance(each, Outage) for each in failures):
                break
            self.status = failures[0].problem
            if app.ending.wait(_SECONDS_BETWEEN_TRIES):
                raise Stopped
        with suppress(UserError):
            self._encode_examples()

    def _encode_examples(self) -> None:
        app, options = self._app, AskOptions(self._app.settings.model)
        self.status = "Watching the examples"
        for example in load_examples().values():
            *_, sampled = app.ask_workflow.sample(example.video, options, ChildStop(app.ending))
            assert isinstance(sampled, Sampled)
            job = PrefillJob(sampled.clip, options.think)
            app.manager.prefill(app.manager.reasoner(options.model), job, ChildStop(app.ending))

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.status = progress_text(event)
