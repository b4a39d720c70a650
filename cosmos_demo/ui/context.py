"""What every tab and the kiosk are built from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cosmos_demo.catalog import Row
from cosmos_demo.catalog.generators import GENERATORS, Generator
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.profiles import Profile
from cosmos_demo.settings import Settings, home
from cosmos_demo.ui.galleries import Galleries
from cosmos_demo.ui.models import FixedMenu, ModelMenu, ServedMenu
from cosmos_demo.ui.shutdown import Shutdown
from cosmos_demo.ui.visits import RESULTS, Visits
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.feeds import SharedCamera
from cosmos_demo.workflows.generate import GenerateWorkflow


@dataclass(frozen=True)
class App:
    settings: Settings
    profile: Profile
    manager: Manager
    ask_workflow: AskWorkflow
    generate_workflow: GenerateWorkflow
    visits: Visits
    galleries: Galleries
    reasoners: ModelMenu[Reasoner]
    generators: ModelMenu[Generator]
    camera: SharedCamera | None
    shutdown: Shutdown


def assemble(
    settings: Settings,
    profile: Profile,
    manager: Manager,
    visits: Visits,
    camera: SharedCamera | None,
    shutdown: Shutdown,
) -> App:
    def menu(
        kind: type[Row],
        listed: Iterable[Row],
        find: Callable[[str | None], Row],
        name: str | None,
        flag: str,
    ) -> ModelMenu[Row]:
        if profile.fixed_models:
            return FixedMenu(find, name)
        if not manager.hosts(kind):
            return ServedMenu(listed, FixedMenu(find, name), flag)
        return ModelMenu(listed, find(name) if name else None, flag)

    reasoners = menu(Reasoner, REASONERS.values(), manager.reasoner, settings.model, "--model")
    generators = menu(
        Generator, GENERATORS.values(), manager.generator, settings.generator, "--generator"
    )
    # Results that expire are kept apart from those that do not, and end with the run.
    kept = home() / ("visitors" if settings.has_visitors else "gallery")
    folder = visits.scratch / RESULTS if profile.result_seconds else kept
    return App(
        settings,
        profile,
        manager,
        AskWorkflow(manager, profile),
        GenerateWorkflow(manager, guardrail=settings.guardrail, profile=profile),
        visits,
        Galleries(folder, per_visitor=settings.has_visitors),
        reasoners,
        generators,
        camera,
        shutdown,
    )
