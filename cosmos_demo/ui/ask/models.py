"""What the Ask tab says about each reasoner."""

from typing import Any

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.ui.models import ModelMenu, model_card
from cosmos_demo.ui.offer import NO_OFFER, offer_view
from cosmos_demo.workflows.cpu_advice import budget_sentence, cosmos_offer

ReasonerMenu = ModelMenu[Reasoner]


def reasoner_card(manager: Manager, menu: ReasonerMenu, model: Reasoner) -> str:
    stand_in = model.family.stand_in
    if menu.initial is None and model == manager.names.default_reasoner().model:
        summary = manager.names.default_reasoner().reason
    else:
        summary = "A small general model, not Cosmos." if stand_in else ""
    if sized := budget_sentence(manager, model):
        summary += f" {sized} “Model and settings” can raise that."
    return model_card(manager, model, "stand-in" if stand_in else "", summary, "question")


def reasoner_offer(manager: Manager, menu: ReasonerMenu, model: Reasoner) -> dict[str, Any]:
    """Cosmos in one click, for somebody who is getting the stand-in by default."""
    if not (model.family.stand_in and menu.models and menu.initial is None):
        return NO_OFFER
    if (other := manager.names.default_reasoner().alternative) is None:
        return NO_OFFER
    return offer_view(cosmos_offer(manager, other), f"Use {other.name}", other.id)


def reasoner_label(model: Reasoner) -> str:
    if model.family.stand_in:
        return f"{model.name} (stand-in)"
    return f"{model.name} (needs a token)" if model.gated else model.name
