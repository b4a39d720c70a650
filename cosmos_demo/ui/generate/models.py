"""What the Generate tab says about each generator."""

from html import escape
from typing import Any

from cosmos_demo.catalog.generators import POCKET, Generator
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.ui.models import ModelMenu, model_card
from cosmos_demo.ui.offer import NO_OFFER, offer_view
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.real_generator import quick_picture, real_generator_advice

GeneratorMenu = ModelMenu[Generator]


def generator_card(
    generate_workflow: GenerateWorkflow, menu: GeneratorMenu, model: Generator
) -> str:
    manager, summary = generate_workflow.manager, []
    if menu.initial is None and model == manager.names.default_generator().model:
        summary.append(manager.names.default_generator().reason)
    if model.miniature:
        summary.append("It is not Cosmos.")
        if not other_generator(generate_workflow, menu, model):
            summary.append(real_generator_advice(manager.hardware()))
    badge = "miniature" if model.miniature else ""
    guards = [TEXT_GUARD] if generate_workflow.guardrail else []
    card = model_card(manager, model, badge, " ".join(summary), "result", *guards)
    if model.capabilities.guarded and not generate_workflow.guardrail:
        card += (
            '<p class="notice warning unguarded" role="status"><strong>The guardrail is off.'
            "</strong> Whoever runs this app has chosen not to screen prompts.</p>"
        )
    return card


def other_generator(
    generate_workflow: GenerateWorkflow, menu: GeneratorMenu, model: Generator
) -> dict[str, Any]:
    """The offer on a CPU: from the miniature to a real picture, and back."""
    if not menu.models or generate_workflow.manager.hardware().gpu:
        return NO_OFFER
    if not model.miniature:
        sentence = (
            f"{POCKET.name}, a miniature that is not Cosmos, needs no download and takes seconds."
        )
        return offer_view(sentence, f"Use {POCKET.name}", POCKET.id)
    if picture := quick_picture(generate_workflow):
        return offer_view(picture.sentence(), "Make a Cosmos picture", picture.model.id)
    return NO_OFFER


def word_list(model: Generator) -> str:
    if model.capabilities.words is None:
        return ""
    rows = "".join(
        f"<dt>{escape(kind)}</dt><dd>{escape(', '.join(words))}</dd>"
        for kind, words in model.capabilities.words.items()
    )
    lead = "It knows only pictures of its own, and these words:"
    return f'<div class="words"><p>{lead}</p><dl>{rows}</dl></div>'


def idea_tiles(model: Generator) -> dict[str, Any]:
    tiles = [
        {
            "name": idea.title,
            "title": idea.title,
            "src": idea.picture and picture_uri((EXAMPLES / idea.picture).read_bytes()),
        }
        for idea in model.capabilities.ideas
    ]
    return {"heading": "Try an example", "tiles": tiles}


def generator_label(model: Generator) -> str:
    return f"{model.name} (miniature)" if model.miniature else model.name
