"""Load the app's models before anybody asks for them."""

from contextlib import suppress

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.run import RunContext
from cosmos_demo.settings import Settings
from cosmos_demo.workflows.guarding import installed_guards


def warm_up(manager: Manager, settings: Settings, run: RunContext) -> list[UserError]:
    """On the caller's thread, with downloads. One that fails does not hold back the others."""

    def reasoner() -> None:
        manager.load(manager.reasoner(settings.model), run)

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
