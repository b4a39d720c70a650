"""Give two generators the same prompt, settings and seed."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.results import Result
from cosmos_demo.run import Events
from cosmos_demo.workflows.best_of import labelled
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import make_recipe


def compare_generators(
    workflow: GenerateWorkflow,
    request: GenerateRequest,
    other: str | None,
    save: Callable[[Result], Path],
    stop: threading.Event,
) -> Events:
    """Yields `Saved` for the request's model, and then for `other`.

    They run one after the other, so they need not fit in memory together. A setting that is left
    to the preset follows each model's own.
    """
    manager, names = workflow.manager, (request.model, other)
    models = [manager.generator(name) for name in names]
    if models[0] == models[1]:
        raise UserError(f"{models[0].name} is on both sides.", "Compare it with another model.")
    # Fail now if the second cannot run, and not after minutes of the first.
    recipes = [make_recipe(request.options, model) for model in models]
    for model in models:
        manager.plan(model)
        manager.download_bytes(model)
    options = replace(request.options, seed=recipes[0].seed)
    for number, (name, model) in enumerate(zip(names, models, strict=True), start=1):
        events = workflow.generate(replace(request, options=options, model=name), save, stop)
        yield from labelled(events, f"{model.name}, {number} of 2")
