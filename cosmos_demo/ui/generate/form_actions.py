"""Fill the Generate tab's form: a model's choices, an example, a file to start from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.engines.zerogpu.duration import (
    ANONYMOUS_QUOTA_SECONDS,
    QUOTA_FACTOR,
    seconds_to_make,
)
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import read_clip
from cosmos_demo.settings import on_zerogpu
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.controls import AUTO, Controls
from cosmos_demo.ui.generate.form import Updates, form_for, mode_choice, read_options
from cosmos_demo.ui.generate.models import GeneratorMenu, generator_card, other_generator
from cosmos_demo.ui.generate.state import GenerateState
from cosmos_demo.ui.media_panel import MediaPanel
from cosmos_demo.ui.models import card_or_error
from cosmos_demo.ui.offer import NO_OFFER
from cosmos_demo.ui.visits import Visit, Visits
from cosmos_demo.units import count_of, format_clock, format_duration
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.real_generator import cpu_seconds
from cosmos_demo.workflows.recipes import make_recipe, shown_size


@dataclass
class FormActions:
    generate_workflow: GenerateWorkflow
    visits: Visits
    menu: GeneratorMenu
    controls: Controls

    def offer_model(self, name: str | None, request: gr.Request) -> Any:
        """A menu also reports being left unchanged, which must not reset the form."""
        state = self.visits.of(request).state(GenerateState)
        try:
            model = self._model(name)
        except UserError:
            return gr.skip()  # A server that is down. The card says so.
        if state.model == model.id:
            return gr.skip()
        state.model = model.id
        return form_for(self.controls, model)

    def follow_aspect(self, name: str | None, aspect: str, size: str) -> Any:
        """A size that contradicts the chosen aspect ratio gives way to it."""
        sizes = [tier.sizes.get(aspect) for tier in self._model(name).capabilities.tiers]
        return gr.skip() if aspect == AUTO or size in map(shown_size, filter(None, sizes)) else AUTO

    def describe_model(self, name: str | None) -> Updates:
        workflow, menu, offer = self.generate_workflow, self.menu, NO_OFFER
        with suppress(UserError):  # The card says what is wrong.
            offer = other_generator(workflow, menu, self._model(name))
        card = card_or_error(lambda: generator_card(workflow, menu, self._model(name)))
        return {self.controls.card: card, self.controls.offer: offer}

    def summary(self, values: Updates) -> str:
        """A summary of the settings, or why they cannot work."""
        controls = self.controls
        try:
            options = read_options(controls, values, prompt="anything")
            model = self._model(values[controls.model])
            recipe = make_recipe(options, model)
        except UserError as error:
            return f'<p class="settings-summary refused">{escape(str(error))}</p>'
        shaped_by_file = MODES[options.mode].start_frames and not (options.size or options.aspect)
        parts = [] if shaped_by_file else [f"{recipe.width}×{recipe.height}"]
        parts += [count_of(recipe.frames, "frame")] if options.video else []
        parts.append(count_of(recipe.steps, "step"))
        if seconds := cpu_seconds(self.generate_workflow, model, recipe):
            parts.append(f"about {format_duration(seconds)}")
        if on_zerogpu():
            quota = seconds_to_make(recipe) * QUOTA_FACTOR
            sign_in = ", so sign in" * (quota > ANONYMOUS_QUOTA_SECONDS)
            parts.append(f"needs {quota:.0f} s of quota{sign_in}")
        return f'<p class="settings-summary">{" · ".join(parts)}</p>'

    def follow_preset(self) -> Updates:
        return {self.controls.size: AUTO, **dict.fromkeys(self.controls.numbers, "")}

    def take_idea(self, name: str, event: gr.EventData, request: gr.Request) -> Iterator[Updates]:
        for idea in self._model(name).capabilities.ideas:
            if idea.title == getattr(event, "name", None):
                yield {
                    self.controls.prompt: idea.prompt,
                    self.controls.mode: mode_choice(idea.mode),
                }
                if idea.start:
                    yield from self.open(self.visits.of(request), EXAMPLES / idea.start)
                return
        yield gr.skip()

    def open_upload(self, event: gr.EventData, request: gr.Request) -> Iterator[Updates]:
        visit = self.visits.of(request)
        try:
            path = self.visits.take_upload(getattr(event, "path", None), visit, "started from")
        except UserError as error:
            yield MediaPanel(
                self.controls.media_panel, self.generate_workflow.profile.limits
            ).failed(describe_failure(error))
        else:
            yield from self.open(visit, path)

    def open(
        self, visit: Visit, path: Path, until: float | None = None, source_fps: float | None = None
    ) -> Iterator[Updates]:
        stop, panel = (
            visit.begin("open start"),
            MediaPanel(self.controls.media_panel, self.generate_workflow.profile.limits),
        )
        yield panel.working(Progress("Opening"))
        try:
            read_clip(
                path,
                max_frames=1,
                max_side=16,
                limits=self.generate_workflow.profile.limits,
                stop=stop,
            )
        except Stopped:
            return
        except Exception as error:
            # The file from before stays.
            yield panel.failed(describe_failure(error))
            return
        if not stop.is_set():
            visit.state(GenerateState).start, visit.state(GenerateState).until = path, until
            visit.state(GenerateState).source_fps = source_fps
            name = f"{path.name}, going on from {format_clock(until)}" if until else path.name
            yield from panel.show(path, name, visit, stop, source_fps)

    def _model(self, name: str | None) -> Generator:
        return self.generate_workflow.manager.generator(self.menu.allowed(name))
