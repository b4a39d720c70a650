"""One kiosk visitor's question or picture, worked on in the background while the page asks."""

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
from cosmos_demo.ui.generate.studio import Studio
from cosmos_demo.ui.kiosk.keeper import Keeper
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
class Booth:
    turn: Turn | None = None
    studio: Studio | None = None
    error: dict[str, str] | None = None

    def view(self) -> dict[str, Any]:
        turn, studio = self.turn, self.studio
        return {
            "turn": turn and turn.view(),
            "made": studio and studio.canvas(),
            "error": self.error,
            "busy": bool((turn and turn.running) or (studio and studio.progress)),
        }

    def clear(self, visit: Visit) -> None:
        visit.stop("kiosk")
        self.turn = self.studio = self.error = None

    def ask(self, app: App, keeper: Keeper, visit: Visit, request: AskRequest) -> None:
        self.clear(visit)
        turn = self.turn = Turn(request)

        def finish() -> None:
            turn.running = False

        self._work(
            keeper, visit, lambda stop: app.ask_workflow.ask(request, stop), turn.apply, finish
        )

    def make(
        self, app: App, keeper: Keeper, visit: Visit, gallery: Gallery, request: GenerateRequest
    ) -> None:
        self.clear(visit)
        studio = self.studio = Studio(progress=Progress("Starting"))

        def start(stop: threading.Event) -> Events:
            return app.generate_workflow.generate(
                request, lambda made: gallery.add(made).file, stop
            )

        def apply(event: Event) -> None:
            if isinstance(event, Progress):
                studio.progress = event
            elif isinstance(event, Preview):
                studio.preview = picture_uri(thumbnail_jpeg(event.frame, _PREVIEW_HEIGHT))
            elif isinstance(event, Saved):
                studio.served = visit.servable(event.file)
                studio.entry = Entry(event.file.parent, event.record)

        def finish() -> None:
            studio.progress = studio.preview = None

        self._work(keeper, visit, start, apply, finish)

    def _work(
        self,
        keeper: Keeper,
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
                    keeper.note_success()
            except Stopped:
                pass
            except Exception as error:
                # A remedy is for the owner, who is not here.
                self.error = describe_failure(error) | {"remedy": _TRY_AGAIN}
                if isinstance(error, Outage) or not isinstance(error, UserError):
                    keeper.note_fault()
            finally:
                finish()

        def supervise() -> None:
            (worker := threading.Thread(target=work, name="kiosk-work")).start()
            worker.join(_LONGEST_SECONDS)
            if worker.is_alive():
                self.error = {"problem": "That took too long.", "remedy": _TRY_AGAIN}
                stop.set()
                worker.join(_SECONDS_TO_STOP)
                (keeper.give_up if worker.is_alive() else keeper.note_fault)()

        threading.Thread(target=supervise, name="kiosk-watch").start()
