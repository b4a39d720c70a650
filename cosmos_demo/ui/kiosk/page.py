"""The server's side of `static/kiosk.js`."""

import threading

import gradio as gr

from cosmos_demo.examples import load_examples
from cosmos_demo.results import Gallery
from cosmos_demo.ui.calls import Message, number_in, page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.drive.calls import DRIVE_ACTIONS, DRIVE_SCRIPTS, DriveCalls, drive_markup
from cosmos_demo.ui.kiosk.content import KioskContent
from cosmos_demo.ui.kiosk.jobs import AnswerJob, DriveJob, Job, PictureJob
from cosmos_demo.ui.kiosk.state import KioskState
from cosmos_demo.ui.kiosk.supervisor import Supervisor
from cosmos_demo.ui.kiosk.visitors import KioskVisitors
from cosmos_demo.ui.live import add_live
from cosmos_demo.ui.theme import STATIC, widget
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.prepare import request_for


def add_kiosk(app: App, run: str) -> None:
    """`run` tells this start of the app from the next."""
    supervisor, examples, settings = Supervisor(app), load_examples(), app.settings
    visitors = KioskVisitors(app.visits, settings.idle_seconds)

    def job_for(message: Message, content: KioskContent, visit: Visit) -> Job | None:
        action, name = message.get("action"), str(message.get("name"))
        example = examples.get(name)
        if action == "ask" and example and message.get("question") in example.questions:
            asked = AskRequest(example.video, message["question"], AskOptions(settings.model))
            return AnswerJob(app, asked)
        if action == "make" and name in content.quick:
            request = request_for(*content.quick[name], settings.generator)
            return PictureJob(app, request, _gallery_of(visit))
        if action in DRIVE_ACTIONS:
            return DriveJob(DriveCalls(app, _gallery_of(visit), visit), message, content.driver)
        return None

    def poll_kiosk(message: Message, request: gr.Request) -> Message:
        """Each poll repeats the visitor's latest choice, so a lost one costs nothing."""
        if (content := supervisor.content) is None:
            return {"warming": supervisor.status}
        if message.get("action") == "open":
            return content.view
        if (visit := visitors.visit_of(message, request)) is None:
            return {}
        state, choice = visit.state(KioskState), number_in(message, "choice")
        with state.lock:
            if choice > state.choice:
                state.choice = choice
                state.start(job_for(message, content, visit), supervisor, visit)
            return state.view()

    def kiosk_drive(message: Message, request: gr.Request) -> Message:
        if (visit := visitors.visit_of(message, request)) is None:
            return {}
        calls = DriveCalls(app, _gallery_of(visit), visit)
        if message.get("call") == "export_drive":
            return calls.export(message)
        # A kiosk takes no uploads.
        return calls.show({name: value for name, value in message.items() if name != "upload"})

    facts = {"run": run, "idle": settings.idle_seconds, "icon": (STATIC / "icon.svg").read_text()}
    widget(
        "kiosk",
        facts,
        also=("attract", *DRIVE_SCRIPTS, "kiosk_drive"),
        server_functions=[page_call(poll_kiosk), page_call(kiosk_drive)],
        driveMarkup=drive_markup(),
    )
    add_live(app, supervisor.record_failure, visitors.visit_of)
    threading.Thread(
        target=visitors.keep_sweeping, args=(app.shutdown,), name="kiosk-sweep", daemon=True
    ).start()
    supervisor.start_warming()


def _gallery_of(visit: Visit) -> Gallery:
    """In the visit's folder, so that it goes with this visitor and with no other."""
    return Gallery(visit.folder / "gallery")
