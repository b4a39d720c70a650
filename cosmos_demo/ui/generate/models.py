"""What the Generate tab says about each generator, and what its form offers for one."""

from typing import Any

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.generators import POCKET, Generator
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import LOCALLY, join_via
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.results import Record
from cosmos_demo.ui.generate.form import SERVED, fields_for, mode_choice
from cosmos_demo.ui.generate.restyle import restyle_ideas
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.models import ModelMenu, model_card
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.real_generator import (
    example_prompt,
    quick_picture,
    real_generator_advice,
)
from cosmos_demo.workflows.recipes import shown_size

GeneratorMenu = ModelMenu[Generator]


def generator_card(workflow: GenerateWorkflow, menu: GeneratorMenu, model: Generator) -> str:
    manager, more = workflow.manager, []
    if not (menu.initial or menu.served) and model == manager.generator(None):
        more.append(manager.names.default_generator().reason)
    if model.miniature and not other_generator(workflow, menu, model):
        more.append(real_generator_advice(manager.hardware()))
    badge, summary = ("miniature", "It is not Cosmos.") if model.miniature else ("", "")
    guards = [TEXT_GUARD] if workflow.guardrail and model.capabilities.guarded else []
    return model_card(
        manager, model, badge, summary, "result", *guards, more=more, profile=workflow.profile
    )


def other_generator(
    workflow: GenerateWorkflow, menu: GeneratorMenu, model: Generator
) -> dict[str, Any] | None:
    """The offer on a CPU: from the miniature to a real picture, and back."""
    if not menu.models or menu.served or workflow.manager.hardware().gpu:
        return None
    if not model.miniature:
        return {
            "sentence": f"{POCKET.name}, a miniature that is not Cosmos, takes seconds.",
            "button": f"Use {POCKET.name}",
            "fields": {"model": POCKET.id},
            "prompt": example_prompt(POCKET),
        }
    if picture := quick_picture(workflow):
        fields = fields_for(picture.model, picture.recipe)
        return {
            "sentence": f"A real picture takes {picture.cost()}.",
            "button": "Make a Cosmos picture",
            "fields": fields | {"model": picture.model.id, "seed": ""},
            "prompt": picture.recipe.prompt,
            "starts": True,
        }
    return None


def form_choices(manager: Manager, model: Generator) -> dict[str, Any]:
    capabilities = model.capabilities
    formats = TENSOR_CORES if traits_for(model).local and not model.miniature else ()
    return {
        "aspects": list(capabilities.tiers[0].sizes),
        "sizes": {
            shown_size(size): aspect
            for tier in capabilities.tiers
            for aspect, size in tier.sizes.items()
        },
        "lengths": capabilities.lengths,
        "rates": capabilities.frame_rates,
        "fps": capabilities.fps,
        "sound": model.sound,
        "approximate": traits_for(model).skips_steps,
        "tensorCores": [name for name in formats if manager.hardware().has_tensor_cores(name)],
        "words": "; ".join(", ".join(words) for words in (capabilities.words or {}).values()),
        "restyleIdeas": restyle_ideas(),
        "ideas": [
            {
                "name": idea.title,
                "title": idea.title,
                "src": idea.picture and picture_uri((EXAMPLES / idea.picture).read_bytes()),
                "prompt": idea.prompt,
                "mode": mode_choice(idea.mode),
                "opens": bool(idea.start),
            }
            for idea in capabilities.ideas
            if not MODES[idea.mode].action
        ],
    }


def menu_choices(menu: GeneratorMenu) -> list[tuple[str, str]]:
    """Each value and label. The server is not asked for its model's name: it may be down."""
    here = ", on this machine" * menu.served
    local = [
        (menu.name_of(model), model.name + " (miniature)" * model.miniature + here)
        for model in menu.models
        # One that only follows actions belongs to Drive, unless the owner named it.
        if model.id == menu.initial or not _only_acts(model)
    ]
    return [(SERVED, "The server’s model"), *local] if menu.served else local


def _only_acts(model: Generator) -> bool:
    modes = model.capabilities.modes
    return bool(modes) and all(MODES[name].action for name in modes)


def menu_value(menu: GeneratorMenu, model: Generator) -> str:
    return "" if not menu.models else SERVED if model.server else menu.name_of(model)


def maker_of(record: Record, menu: GeneratorMenu) -> str:
    """The name of the model that made a result. Only a server's results have no precision."""
    return join_via(record.model, LOCALLY) if menu.served and record.precision else record.model
