"""The Engines tab: the machine, what each model gets on it, and the owner's buttons.

The page polls. Its one piece of work belongs to the app, so any page shows it and can stop it.
"""

import threading
import uuid
from dataclasses import dataclass, field

import gradio as gr

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.registry import building_backend
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Note
from cosmos_demo.hardware import Hardware
from cosmos_demo.run import Events, stream_events
from cosmos_demo.ui.calls import Message, page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure, shown_text
from cosmos_demo.ui.jobs import Job
from cosmos_demo.ui.models import precision_words
from cosmos_demo.ui.theme import widget
from cosmos_demo.units import count_of, format_bytes
from cosmos_demo.workflows.real_generator import published_bytes
from cosmos_demo.workflows.status import ModelStatus, listing_key, machine_facts, machine_status

# As the Ask tab's menu says it.
_MARKS = {"gated": "needs a token"}


class ModelWork(Job):
    def __init__(self, app: App, key: str) -> None:
        super().__init__(app.profile)
        self.stop = app.shutdown.stop_flag()
        self._id, self._key = uuid.uuid4().hex, key
        self._notes: list[str] = []

    def apply(self, event: Event) -> None:
        super().apply(event)
        if isinstance(event, Note):
            self._notes.append(event.text)

    def news(self) -> Message:
        view = self.view()
        notes = [*self._notes, *(["Stopped."] if view.get("stopped") else [])]
        return view | {"id": self._id, "key": self._key, "note": "\n".join(notes)}


@dataclass
class EngineCalls:
    app: App
    _work: ModelWork | None = None
    _starting: threading.Lock = field(default_factory=threading.Lock)

    def poll_machine(self, message: Message, request: gr.Request) -> Message:
        manager = self.app.manager
        hardware = manager.detect()
        memory = hardware.memory
        machine = {
            "name": hardware.device_name,
            "facts": " · ".join(machine_facts(hardware)),
            "used": 1 - memory.free / memory.total,
            "memory": f"{format_bytes(memory.free)} of {format_bytes(memory.total)} free",
            "loaded": f"{count_of(len(manager.loaded()), 'model')} loaded",
        }
        return {"machine": machine, "work": self._work and self._work.news()}

    def list_models(self, message: Message, request: gr.Request) -> Message:
        app = self.app
        named = (app.settings.model, app.settings.generator)
        found = machine_status(
            app.manager, self._models().values(), None, named, beside_servers=True
        )
        lead = [
            *(
                shown_text(each, app.profile) or "A model is not available."
                for each in found.problems
            ),
            found.defaults_sentence(),
            "This app is shared, so this page is read-only." * app.profile.has_visitors,
        ]
        rows = [self._row(key, status, found.hardware) for key, status in found.models.items()]
        return {"lead": " ".join(filter(None, lead)), "models": rows}

    def measure_download(self, message: Message, request: gr.Request) -> Message:
        """Apart from the list, since it waits for the Hub. If that does not say, an estimate."""
        size = "Size unknown"
        try:
            model = self._model(message)
            if isinstance(model, Generator):
                size = f"about {format_bytes(published_bytes(model))}"
            elif not (model.family.stand_in or model.packing or model.base):
                # Cosmos is published in 16 bits.
                size = f"about {format_bytes(2 * model.shape.parameters)}"
            return {"size": format_bytes(self.app.manager.download_bytes(model))}
        except UserError as error:
            return {"size": size, "why": describe_failure(error, self.app.profile)}

    def act(self, message: Message, request: gr.Request) -> Message:
        action = message.get("action")
        try:
            model = self._model(message)
            with self._starting:
                if self._work and self._work.running:
                    if action != "stop":
                        raise UserError("Other work is going on.", "Wait for it, or stop it.")
                    self._work.stop.set()
                elif action != "stop":
                    work = ModelWork(self.app, listing_key(model))
                    work.start(self._events(action, model, work.stop))
                    self._work = work
        except UserError as error:
            return {"error": describe_failure(error, self.app.profile)}
        return {}

    def _models(self) -> dict[str, Reasoner | Generator]:
        models: list[Reasoner | Generator] = [*self.app.reasoners.models]
        return {listing_key(each): each for each in (*models, *self.app.generators.models)}

    def _model(self, message: Message) -> Reasoner | Generator:
        if self.app.profile.has_visitors:
            raise UserError("This app is shared, so it is read-only.", "Ask whoever runs it.")
        if (model := self._models().get(str(message.get("key")))) is None:
            raise UserError("The page asked for a model that this app lacks.", "Reload it.")
        return model

    def _events(self, action: object, model: Reasoner | Generator, stop: threading.Event) -> Events:
        manager = self.app.manager
        match action:
            case "download":
                return stream_events(manager.files(model).fetch, stop)
            case "build":
                return manager.build(BuildRequest(model), stop)
            case "load":
                return manager.run(model, None, stop)
            case "unload":
                return manager.unload(model, stop)
        raise UserError("The page asked for something that this app lacks.", "Reload it.")

    def _row(self, key: str, status: ModelStatus, hardware: Hardware) -> Message:
        runs, profile = status.backend is not None and status.local, self.app.profile
        actions = {
            "download": runs and not status.downloaded,
            "build": status.buildable,
            "load": runs and status.downloaded and not status.loaded,
            "unload": status.loaded,
        }
        has_files = status.local and (status.downloaded or status.loaded)
        return {
            "key": key,
            "kind": status.kind,
            "name": status.name,
            "marks": [_MARKS.get(mark, mark) for mark in status.marks() if mark != "downloaded"],
            "runs": _how_it_runs(status, hardware),
            "memory": format_bytes(status.needed_bytes) if runs and status.needed_bytes else "",
            "download": "On this machine" if has_files else "",
            "reasons": [text for each in status.reasons if (text := shown_text(each, profile))],
            # Commands have the owner's paths in them.
            "advice": "" if profile.has_visitors else status.advice,
            "actions": [name for name, on in actions.items() if on and not profile.has_visitors],
        }


def _how_it_runs(status: ModelStatus, hardware: Hardware) -> str:
    """In plain words. The row's details name the backend and the number format."""
    if status.backend is None:
        return ""
    if not status.local:
        return "On a server"
    where = "on the GPU" if hardware.gpu else "on the CPU"
    if status.backend == building_backend().name:
        where = "with TensorRT"
    return f"{precision_words(status.precision or '')}, {where}"


def add_engines_tab(app: App) -> None:
    engines = EngineCalls(app)
    calls = (engines.poll_machine, engines.list_models, engines.measure_download, engines.act)
    widget("engines", elem_id="engines", server_functions=list(map(page_call, calls)))
