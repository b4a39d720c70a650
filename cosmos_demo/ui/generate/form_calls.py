"""What the form asks the app as it is filled in."""

from contextlib import suppress
from dataclasses import dataclass, replace

import gradio as gr

from cosmos_demo.catalog.generators import Generator
from cosmos_demo.errors import UserError
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.form import SERVED, Form, fields_for, summary, takes_a_file
from cosmos_demo.ui.generate.models import (
    form_choices,
    generator_card,
    maker_of,
    menu_choices,
    menu_value,
    other_generator,
)
from cosmos_demo.ui.generate.starts import Start, Starts
from cosmos_demo.ui.models import card_or_error
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe
from cosmos_demo.workflows.transfer_recipes import transfer_rate, transfer_warnings


@dataclass
class FormCalls:
    app: App
    starts: Starts

    def offer_choices(self, message: Message, request: gr.Request) -> Message:
        """A model that is no longer on the menu gives way to the default."""
        menu, guardrail = self.app.generators, self.app.generate_workflow.guardrail
        choices: Message = {"models": menu_choices(menu), "model": SERVED * menu.served}
        for name in dict.fromkeys([Form(message).model(), None]):
            with suppress(UserError):  # If a server is down, the card says so.
                model = self._model(name)
                unguarded = model.capabilities.guarded and not guardrail
                choices |= {"model": menu_value(menu, model), "unguarded": unguarded}
                return choices | form_choices(self.app.manager, model)
        return choices

    def describe_model(self, message: Message, request: gr.Request) -> Message:
        """Apart from the choices, since this may wait for the Hub."""
        workflow, menu, offer = self.app.generate_workflow, self.app.generators, None

        def card() -> str:
            nonlocal offer
            model = self._model(Form(message).model())
            offer = other_generator(workflow, menu, model)
            return generator_card(workflow, menu, model)

        return {"card": card_or_error(card, self.app.profile), "offer": offer}

    def check_form(self, message: Message, request: gr.Request) -> Message:
        """A summary of the settings, or why they cannot work."""
        form = Form(message)
        try:
            options = form.options(prompt="anything")
            sides = ("model", "compare") if form.text("compare") else ("model",)
            models = [self._model(form.model(side)) for side in sides]
            takes = form.number("takes", "Takes") or 1
            start = self.starts.of(message, request) if takes_a_file(options.mode) else None
            if options.controls:
                return self._check_restyle(options, models, takes, start)
            line = summary(self.app.generate_workflow, options, models, takes)
        except UserError as error:
            refusal = describe_failure(error, self.app.profile)
            return {"summary": " ".join(refusal.values()), "refused": True}
        cautions = [
            f"{model.name} knows only its own pictures, so it will turn this one into coloured "
            "shapes. Real footage needs a Cosmos generator."
            for model in models
            if start and model.miniature and start.thumbnail_size not in model.capabilities.sizes
        ]
        return {"summary": line, "caution": " ".join(cautions)}

    def _check_restyle(
        self, options: GenerateOptions, models: list[Generator], takes: int, start: Start | None
    ) -> Message:
        """Its length and rate, and so its cost, are the clip's."""
        caution = " ".join(warning for model in models for warning in transfer_warnings(model))
        if (clip := start.clip if start else None) and not clip.is_still:
            fps = transfer_rate(options, models[0], clip.rate)
            frames = options.frames or clip.count(fps)
            whole = replace(options, frames=frames, fps=fps)
            line = summary(self.app.generate_workflow, whole, models, takes)
            return {"summary": line, "caution": caution, "fps": fps}
        for model in models:
            make_recipe(options, model)  # For its refusals.
        return {"summary": "Add a clip to restyle.", "caution": caution}

    def settings_of(self, message: Message, request: gr.Request) -> Message:
        menu = self.app.generators
        try:
            entry = self.app.galleries.of(request).get(message.get("name"))
            model, recipe = self._model(maker_of(entry.record, menu)), entry.record.recipe
        except UserError as error:
            return {"error": describe_failure(error, self.app.profile)}
        fields = fields_for(model, recipe) | {"model": menu_value(menu, model)}
        return {"fields": fields, "prompt": recipe.prompt, "opens": takes_a_file(recipe.mode)}

    def _model(self, name: str | None) -> Generator:
        return self.app.manager.generator(self.app.generators.allowed(name))
