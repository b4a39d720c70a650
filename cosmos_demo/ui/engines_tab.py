"""The Engines tab: the machine, what each model gets on it, and the owner's buttons."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gradio as gr

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.manager import Events, Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Note, Progress
from cosmos_demo.run import stream_events
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.theme import PRIVATE_EVENT, widget
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.ui.visits import Visits
from cosmos_demo.units import count_of, format_bytes
from cosmos_demo.workflows.report import progress_text
from cosmos_demo.workflows.status import ModelStatus, listing_key, machine_facts, machine_status

_SECONDS_BETWEEN_READINGS = 2
View = dict[str, Any]


@dataclass
class EngineActions:
    manager: Manager
    visits: Visits
    models: dict[str, Reasoner | Generator]
    named_models: tuple[str | None, str | None]
    read_only: bool

    def machine(self) -> View:
        hardware, loaded = self.manager.detect(), self.manager.loaded()
        memory = hardware.memory
        return {
            "name": hardware.device_name,
            "facts": " · ".join(machine_facts(hardware)),
            "used": 1 - memory.free / memory.total,
            "memory": f"{format_bytes(memory.free)} of {format_bytes(memory.total)} free",
            "loaded": f"{count_of(len(loaded), 'model')} loaded",
        }

    def listing(self) -> View:
        found = machine_status(self.manager, self.models.values(), None, self.named_models)
        lead = found.defaults_sentence()
        return {
            "lead": f"{lead} This app is shared, so this page is read-only."
            if self.read_only
            else lead,
            "models": [self._row(key, status) for key, status in found.models.items()],
        }

    def act(self, event: gr.EventData, request: gr.Request) -> Iterator[View]:
        key, notes, throttle = str(getattr(event, "key", None)), [], Throttle()
        outcome: View = {"key": key, "update": uuid.uuid4().hex}
        try:
            if self.read_only:
                raise UserError("This app is shared, so it is read-only.", "Use the command line.")
            stop, listing = self.visits.of(request).begin("engines"), self.listing()
            yield listing | {"work": {"key": key, "status": "Starting"}}
            with closing(self._start(str(getattr(event, "action", None)), key, stop)) as events:
                for step in events:
                    if isinstance(step, Note):
                        notes.append(step.text)
                    elif isinstance(step, Progress) and throttle.is_due(step):
                        work = {
                            "key": key,
                            "status": progress_text(step),
                            "fraction": step.fraction,
                        }
                        yield listing | {"work": work}
        except Stopped:
            notes.append("Stopped.")
        except Exception as error:
            outcome["error"] = describe_failure(error)
        yield self.listing() | {"work": outcome | {"note": "\n".join(notes)}}

    def stop(self, request: gr.Request) -> None:
        self.visits.of(request).stop("engines")

    def _start(self, action: str, key: str, stop: threading.Event) -> Events:
        manager, model = self.manager, self.models.get(key)
        if model is None or action not in ("download", "build", "load", "unload"):
            raise UserError("The page asked for something that this app lacks.", "Reload it.")
        if action == "download":
            return stream_events(manager.files(model).fetch, stop)
        if action == "build":
            return manager.build(BuildRequest(model), stop)
        return manager.run(model, None, stop) if action == "load" else manager.unload(model, stop)

    def _row(self, key: str, status: ModelStatus) -> View:
        runs = status.backend is not None and status.local
        actions = {
            "download": runs and not status.downloaded,
            "build": status.buildable,
            "load": runs and status.downloaded and not status.loaded,
            "unload": status.loaded,
        }
        return {
            "key": key,
            "kind": status.kind,
            "name": status.name,
            "marks": status.marks(),
            "runs": status.label,
            "memory": format_bytes(status.memory_bytes) if status.memory_bytes else "",
            "reasons": status.reasons,
            # Commands have the owner's paths in them.
            "advice": "" if self.read_only else status.advice,
            "actions": [] if self.read_only else [name for name, on in actions.items() if on],
        }


def add_engines_tab(tab: gr.Tab, other_tabs: list[gr.Tab], app: App) -> None:
    settings = app.settings
    models: list[Reasoner | Generator] = [*app.reasoners.models, *app.generators.models]
    actions = EngineActions(
        app.manager,
        app.visits,
        {listing_key(each): each for each in models},
        (settings.model, settings.generator),
        settings.has_visitors,
    )
    machine, listing = widget("machine", {}), widget("engines", {}, elem_id="engines")
    timer = gr.Timer(_SECONDS_BETWEEN_READINGS, active=False)
    tab.select(lambda: gr.Timer(active=True), outputs=timer, **PRIVATE_EVENT)
    gr.on(
        [each.select for each in other_tabs],
        lambda: gr.Timer(active=False),
        None,
        timer,
        **PRIVATE_EVENT,
    )
    gr.on([tab.select, timer.tick], actions.machine, outputs=machine, **PRIVATE_EVENT)
    tab.select(actions.listing, outputs=listing, **PRIVATE_EVENT)
    listing.submit(actions.act, outputs=listing, **PRIVATE_EVENT)
    listing.stop(actions.stop, queue=False, **PRIVATE_EVENT)
