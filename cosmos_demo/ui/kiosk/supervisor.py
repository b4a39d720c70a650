"""Keep the kiosk's models loaded, and restart the app if they keep failing."""

import logging
import os
import sys
import threading
from contextlib import suppress

from cosmos_demo.catalog import Generator, Reasoner
from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.events import Event, Progress
from cosmos_demo.run import RunContext
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import shown_progress
from cosmos_demo.ui.kiosk.content import KioskContent, load_content
from cosmos_demo.workflows.warm_up import encode_examples, warm_up

_SECONDS_BETWEEN_TRIES = 5
_TRIES_BEFORE_OPENING = 24
# After a fault in CUDA itself, only a new process gets the GPU back.
_FAILURES_BEFORE_RESTART = 3
_SECONDS_TO_END = 30


class Supervisor:
    def __init__(self, app: App) -> None:
        self._app = app
        # None until the models are warm.
        self.content: KioskContent | None = None
        self.status = "Starting"
        self._failures = 0
        self._warming = threading.Lock()

    def start_warming(self) -> None:
        threading.Thread(target=self._warm, name="kiosk-warm-up").start()

    def record_success(self) -> None:
        self._failures = 0

    def record_failure(self) -> None:
        self._failures += 1
        if self._failures < _FAILURES_BEFORE_RESTART:
            self.start_warming()
        else:
            self.restart_app()

    def restart_app(self) -> None:
        print("The models keep failing, so the app ends, to be started afresh.", file=sys.stderr)
        self._app.shutdown.request()
        # A thread that is stuck in the GPU's driver would hold the process for ever.
        forced_exit = threading.Timer(_SECONDS_TO_END, os._exit, [1])
        forced_exit.daemon = True
        forced_exit.start()

    def _warm(self) -> None:
        app = self._app
        with self._warming, suppress(Stopped):
            try:
                self._load()
                self.content = self.content or load_content(app)
            except Stopped:
                raise
            except Exception as error:
                logging.getLogger("cosmos_demo").error("Warming up failed", exc_info=error)
                self.record_failure()

    def _load(self) -> None:
        app = self._app
        for attempt in range(_TRIES_BEFORE_OPENING):
            run = RunContext(self._show, app.shutdown.stop_flag())
            failures = warm_up(app.manager, app.settings, run)
            for failure in [] if attempt else failures:
                print(f"{failure} For a kiosk, run `cosmos-demo prepare` first.", file=sys.stderr)
            # A server may have been switched on at the same moment. Waiting fixes nothing else.
            all_local = app.manager.hosts(Reasoner) and app.manager.hosts(Generator)
            if all_local or not any(isinstance(each, Outage) for each in failures):
                break
            self.status = "Waiting for the model"
            if app.shutdown.wait(_SECONDS_BETWEEN_TRIES):
                raise Stopped
        self.status = "Watching the examples"
        with suppress(UserError):
            encode_examples(app.ask_workflow, app.settings.model, app.shutdown.stop_flag())

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.status = shown_progress(event, self._app.profile)
