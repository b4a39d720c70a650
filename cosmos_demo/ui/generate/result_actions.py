"""Generate, stop, and show, restore, reproduce or delete a result."""

import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import gradio as gr

from cosmos_demo.catalog.generators import POCKET
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.catalog.prompts import COSMOS_IDEAS, POCKET_IDEAS
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Written
from cosmos_demo.results import Entry, Gallery, Result
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.controls import Controls
from cosmos_demo.ui.generate.form import Updates, form_for, read_options
from cosmos_demo.ui.generate.state import PAGE_OF_RESULTS, GenerateState
from cosmos_demo.ui.generate.work import show_entry, show_work
from cosmos_demo.ui.media_panel import MediaPanel
from cosmos_demo.ui.visits import Visit
from cosmos_demo.workflows.best_of import best_of
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.prompt_writing import expand_prompt
from cosmos_demo.workflows.real_generator import example_prompt, quick_picture
from cosmos_demo.workflows.recipes import GenerateOptions


@dataclass
class ResultActions:
    app: App
    controls: Controls

    def list_results(self, request: gr.Request) -> Updates:
        state = self.app.visits.of(request).state(GenerateState)
        return {self.controls.gallery: state.gallery_view(self.app.galleries.of(request))}

    def generate(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        visit, controls = self.app.visits.of(request), self.controls
        state = visit.state(GenerateState)
        try:
            from_a_file = MODES[values[controls.mode]].start_frames
            model, start = self.app.generators.allowed(values[controls.model]), state.start
            asked = GenerateRequest(
                read_options(controls, values),
                model,
                start if from_a_file else (),
                previews=True,
                until=state.until,
                source_fps=state.source_fps,
            )
        except UserError as error:
            yield {controls.result_panel: state.result_view(error=describe_failure(error))}
        else:
            yield from self._stream(
                visit, self.app.galleries.of(request), asked, values[controls.takes]
            )

    def take_offer(
        self, prompt: str | None, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        """Make a real picture now, or go back to the miniature."""
        app, controls, visit = self.app, self.controls, self.app.visits.of(request)
        state = visit.state(GenerateState)
        if state.working.locked() or not app.generators.models:
            yield gr.skip()
            return
        picture = None
        if event._data.get("name") != POCKET.id and not (
            picture := quick_picture(app.generate_workflow)
        ):
            yield {
                controls.result_panel: state.result_view(
                    note="There is no longer enough memory for Cosmos."
                )
            }
            return
        model = picture.model if picture else POCKET
        # The user's own words stay. One model's examples mean little to the other.
        examples = [idea.prompt for idea in (*POCKET_IDEAS, *COSMOS_IDEAS)]
        if not prompt or prompt.strip() in ("", *examples):
            prompt = example_prompt(model)
        state.model = model.id
        yield {
            **form_for(controls, model, picture.recipe if picture else None),
            controls.prompt: prompt,
            controls.seed: "",
            controls.result_panel: state.result_view(),
        }
        if picture:
            try:
                options = replace(GenerateOptions.repeating(picture.recipe), prompt=prompt)
            except UserError as error:
                yield {controls.result_panel: state.result_view(error=describe_failure(error))}
            else:
                asked = GenerateRequest(options, model.id, previews=True)
                yield from self._stream(visit, app.galleries.of(request), asked)

    def expand(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        app, controls = self.app, self.controls
        visit, mode, prompt = (
            app.visits.of(request),
            MODES[values[controls.mode]],
            str(values[controls.prompt] or ""),
        )
        state = visit.state(GenerateState)
        shown = state.start if mode.start_frames and isinstance(state.start, Path) else None

        def start(stop: threading.Event) -> Generator[Event, None, None]:
            model = app.reasoners.initial
            for event in expand_prompt(
                app.ask_workflow, prompt, stop, video=mode.video, model=model, start=shown
            ):
                if isinstance(event, Written):
                    state.plain_prompt = prompt
                yield event

        yield from show_work(controls, visit, app.galleries.of(request), start, writes=True)

    def undo(self, request: gr.Request) -> Updates:
        state = self.app.visits.of(request).state(GenerateState)
        plain, state.plain_prompt = state.plain_prompt, ""
        return {self.controls.prompt: plain, self.controls.undo: gr.update(visible=False)}

    def stop(self, request: gr.Request) -> None:
        self.app.visits.of(request).stop("generate")

    def follow_click(self, event: gr.EventData, request: gr.Request) -> Iterator[Updates]:
        visit, gallery = self.app.visits.of(request), self.app.galleries.of(request)
        state, action = visit.state(GenerateState), getattr(event, "action", None)
        entry_id, error = getattr(event, "name", None), None
        try:
            if action == "more":
                state.listed += PAGE_OF_RESULTS
            elif action == "delete":
                gallery.delete(entry_id)
                if state.served:
                    state.served.unlink(missing_ok=True)
                state.entry = None
            elif action in ("restore", "reproduce"):
                entry = gallery.get(entry_id)
                again = yield from self._restore(visit, entry)
                if action == "reproduce":
                    yield from self._stream(visit, gallery, again)
                return
            else:
                show_entry(visit, gallery.get(entry_id))
        except UserError as refusal:
            error = describe_failure(refusal)
        yield {
            self.controls.result_panel: state.result_view(error=error),
            self.controls.ranking: state.ranking(),
            self.controls.gallery: state.gallery_view(gallery),
        }

    def _restore(self, visit: Visit, entry: Entry) -> Generator[Updates, None, GenerateRequest]:
        recipe, name = entry.record.recipe, self.app.generators.allowed(entry.record.model)
        start = entry.start()
        again = GenerateRequest(GenerateOptions.repeating(recipe), name, start, previews=True)
        model = self.app.generate_workflow.manager.generator(name)
        visit.state(GenerateState).model = model.id
        yield form_for(self.controls, model, recipe)
        if start:
            visit.state(GenerateState).start = start
            panel, stop = (
                MediaPanel(self.controls.media_panel, self.app.profile.limits),
                visit.begin("open start"),
            )
            yield from panel.show(entry.start_files[-1], "Where it started from", visit, stop)
        return again

    def _stream(
        self, visit: Visit, gallery: Gallery, asked: GenerateRequest, takes: int = 1
    ) -> Iterator[Updates]:
        app = self.app

        def save(result: Result) -> Path:
            return gallery.add(result).file

        def start(stop: threading.Event) -> Generator[Event, None, None]:
            gallery.check_writable()

            return best_of(
                app.generate_workflow,
                app.ask_workflow,
                asked,
                takes,
                save,
                stop,
                app.reasoners.initial,
            )

        return show_work(self.controls, visit, gallery, start)
