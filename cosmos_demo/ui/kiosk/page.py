"""The server's side of `static/kiosk.js`."""

from typing import Any

import gradio as gr

from cosmos_demo.examples import load_examples
from cosmos_demo.ui.calls import page_call
from cosmos_demo.ui.cleanup import FileCleaner
from cosmos_demo.ui.context import App
from cosmos_demo.ui.kiosk.state import KioskState
from cosmos_demo.ui.kiosk.supervisor import Supervisor
from cosmos_demo.ui.live import add_live
from cosmos_demo.ui.theme import STATIC, widget
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.prepare import request_for


def add_kiosk(app: App, run: str) -> None:
    """`run` tells this start of the app from the next."""
    supervisor, examples, settings = Supervisor(app), load_examples(), app.settings

    def poll_kiosk(message: dict[str, Any], request: gr.Request) -> dict[str, Any]:
        action, name, content = message.get("action"), str(message.get("name")), supervisor.content
        if content is None:
            return {"warming": supervisor.status}
        if action == "open":
            return content.view
        if action == "forget":
            app.visits.forget(request)
            FileCleaner(app.profile, app.visits.scratch).delete_all()
            return {}
        visit = app.visits.of(request)
        state = visit.state(KioskState)
        if (
            action == "ask"
            and name in examples
            and message.get("question") in examples[name].questions
        ):
            asked = AskRequest(
                examples[name].video, message["question"], AskOptions(settings.model)
            )
            state.ask(app, supervisor, visit, asked)
        elif action == "make" and name in content.quick:
            wanted = request_for(*content.quick[name], settings.generator)
            state.make(app, supervisor, visit, app.galleries.of(request), wanted)
        elif action == "clear":
            state.clear(visit)
        return state.view()

    facts = {"run": run, "idle": settings.idle_seconds, "icon": (STATIC / "icon.svg").read_text()}
    widget("kiosk", facts, also=("attract",), server_functions=[page_call(poll_kiosk)])
    add_live(app, supervisor.record_failure)
    supervisor.start_warming()
