"""One kiosk visitor's question or picture, worked on in the background while the page polls."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from cosmos_demo.engines.manager import Events
from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.events import Event, Preview, Progress, Saved
from cosmos_demo.media import thumbnail_jpeg
from cosmos_demo.results import Entry, Gallery
from cosmos_demo.results.prepared import LONGEST_WAIT_SECONDS
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.state import GenerateState
from cosmos_demo.ui.kiosk.supervisor import Supervisor
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.ask import AskRequest
from cosmos_demo.workflows.generate import GenerateRequest

# Nobody is there to press Stop.
_LONGEST_SECONDS = 3 * LONGEST_WAIT_SECONDS
_SECONDS_TO_STOP = 60
_PREVIEW_HEIGHT = 540
_TRY_AGAIN = "Please try again."


@dataclass
class KioskState:
    turn: Turn | None = None
    generation: GenerateState | None = None
    error: dict[str, str] | None = None

    def view(self) -> dict[str, Any]:
        turn, generation = self.turn, self.generation
        return {
            "turn": turn and turn.view(),
            "made": generation and generation.result_view(),
            "error": self.error,
            "busy": bool((turn and turn.running) or (generation and generation.progress)),
        }

    def clear(self, visit: Visit) -> None:
        visit.stop("kiosk")
        self.turn = self.generation = self.error = None

    def ask(self, app: App, supervisor: Supervisor, visit: Visit, request: AskRequest) -> None:
        self.clear(visit)
        turn = self.turn = Turn(request)

        def finish() -> None:
            turn.running = False

        self._work(
            supervisor, visit, lambda stop: app.ask_workflow.ask(request, stop), turn.apply, finish
        )

    def make(
        self,
        app: App,
        supervisor: Supervisor,
        visit: Visit,
        gallery: Gallery,
        request: GenerateRequest,
    ) -> None:
        self.clear(visit)
        generation = self.generation = GenerateState(progress=Progress("Starting"))

        def start(stop: threading.Event) -> Events:
            return app.generate_workflow.generate(
                request, lambda made: gallery.add(made).file, stop
            )

        def apply(event: Event) -> None:
            if isinstance(event, Progress):
                generation.progress = event
            elif isinstance(event, Preview):
                generation.preview = picture_uri(thumbnail_jpeg(event.frame, _PREVIEW_HEIGHT))
            elif isinstance(event, Saved):
                generation.served = visit.servable(event.file)
                generation.entry = Entry(event.file.parent, event.record)

        def finish() -> None:
            generation.progress = generation.preview = None

        self._work(supervisor, visit, start, apply, finish)

    def _work(
        self,
        supervisor: Supervisor,
        visit: Visit,
        start: Callable[[threading.Event], Events],
        apply: Callable[[Event], None],
        finish: Callable[[], None],
    ) -> None:
        stop = visit.begin("kiosk")

        def work() -> None:
            try:
                with closing(start(stop)) as events:
                    for event in events:
                        apply(event)
                if not stop.is_set():
                    supervisor.record_success()
            except Stopped:
                pass
            except Exception as error:
                # A remedy is for the owner, who is not here.
                self.error = describe_failure(error) | {"remedy": _TRY_AGAIN}
                if isinstance(error, Outage) or not isinstance(error, UserError):
                    supervisor.record_failure()
            finally:
                finish()

        def supervise() -> None:
            (worker := threading.Thread(target=work, name="kiosk-work")).start()
            worker.join(_LONGEST_SECONDS)
            if worker.is_alive():
                self.error = {"problem": "That took too long.", "remedy": _TRY_AGAIN}
                stop.set()
                worker.join(_SECONDS_TO_STOP)
                (supervisor.restart_app if worker.is_alive() else supervisor.record_failure)()

        threading.Thread(target=supervise, name="kiosk-watch").start()
