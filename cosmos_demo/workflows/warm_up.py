"""Load the app's models before anybody asks for them."""

import threading
from contextlib import suppress

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Sampled
from cosmos_demo.examples import load_examples
from cosmos_demo.models.reasoners.job import PrefillJob
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.settings import Settings
from cosmos_demo.workflows.ask import AskOptions, AskWorkflow
from cosmos_demo.workflows.guarding import installed_guards


def warm_up(manager: Manager, settings: Settings, run: RunContext) -> list[UserError]:
    """On the caller's thread, with downloads. One that fails does not hold back the others."""

    def reasoner() -> None:
        manager.load(manager.fetch_reasoner(settings.model, run), run)

    def generator() -> None:
        model = manager.generator(settings.generator)
        manager.load(model, run)
        if (
            settings.guardrail
            and model.capabilities.guarded
            and not traits_for(model).screens_prompts
        ):
            _load_a_guard(manager, run)

    failures = []
    # The reasoner is asked first. So it loads last where they take turns, and first on ZeroGPU,
    # where the one that does not fit is left out.
    for load in (reasoner, generator) if manager.hardware().zerogpu else (generator, reasoner):
        try:
            load()
        except UserError as error:
            failures.append(error)
    return failures


def _load_a_guard(manager: Manager, run: RunContext) -> None:
    *better, last = installed_guards()
    manager.files(TEXT_GUARD).fetch(run)
    for guard in better:
        with suppress(UserError):
            return manager.load(guard, run)
    return manager.load(last, run)


def encode_examples(
    ask_workflow: AskWorkflow, model: str | None, stop: threading.Event, most: int | None = None
) -> None:
    """Have a loaded reasoner watch the example clips, so that a question starts at once.

    Any request for something else interrupts it.
    """
    manager, options = ask_workflow.manager, AskOptions(model)
    reasoner = manager.reasoner(model)
    for example in list(load_examples().values())[:most] if manager.is_loaded(reasoner) else ():
        *_, sampled = ask_workflow.sample(example.video, options, ChildStop(stop))
        assert isinstance(sampled, Sampled)
        manager.prefill(reasoner, PrefillJob(sampled.clip, options.think), ChildStop(stop))
