"""What every tab and the kiosk are built from."""

from dataclasses import dataclass, field

from cosmos_demo.catalog.generators import GENERATORS, Generator
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.profiles import Profile
from cosmos_demo.settings import Settings, home
from cosmos_demo.ui.answer_stream import AnswerStreams
from cosmos_demo.ui.galleries import Galleries
from cosmos_demo.ui.models import FixedMenu, ModelMenu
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
    answer_streams: AnswerStreams = field(default_factory=AnswerStreams)


def assemble(
    settings: Settings,
    profile: Profile,
    manager: Manager,
    visits: Visits,
    camera: SharedCamera | None,
    shutdown: Shutdown,
) -> App:
    reasoners: ModelMenu[Reasoner] = FixedMenu(manager.reasoner, settings.model)
    generators: ModelMenu[Generator] = FixedMenu(manager.generator, settings.generator)
    if manager.hosts(Reasoner) and not profile.fixed_models:
        reasoner = manager.reasoner(settings.model) if settings.model else None
        reasoners = ModelMenu(REASONERS.values(), reasoner, "--model")
    if manager.hosts(Generator) and not profile.fixed_models:
        generator = manager.generator(settings.generator) if settings.generator else None
        generators = ModelMenu(GENERATORS.values(), generator, "--generator")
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
