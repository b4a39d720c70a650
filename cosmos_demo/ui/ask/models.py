"""What the Ask tab says about each reasoner."""

from contextlib import suppress
from typing import Any

from cosmos_demo.backends.registry import backend_named
from cosmos_demo.catalog import is_served
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import join_via
from cosmos_demo.errors import UserError
from cosmos_demo.profiles import Profile
from cosmos_demo.ui.models import ModelMenu, model_card, precision_words
from cosmos_demo.ui.offer import NO_OFFER, offer_view
from cosmos_demo.workflows.cpu_advice import budget_sentence, cosmos_offer
from cosmos_demo.workflows.report import reasoner_name

ReasonerMenu = ModelMenu[Reasoner]


def reasoner_card(manager: Manager, menu: ReasonerMenu, model: Reasoner, profile: Profile) -> str:
    stand_in = model.family.stand_in
    # Beside a server, a local model must not wait for the server to say what its own is.
    may_be_default = menu.initial is None and menu.served == is_served(model)
    if may_be_default and model == manager.names.default_reasoner().model:
        summary = manager.names.default_reasoner().reason
    else:
        summary = "A small general model, not Cosmos." if stand_in else ""
    if sized := budget_sentence(manager, model):
        summary += f" {sized} “Model and settings” can raise that."
    return model_card(
        manager, model, "stand-in" if stand_in else "", summary, "question", profile=profile
    )


def reasoner_offer(manager: Manager, menu: ReasonerMenu, model: Reasoner) -> dict[str, Any]:
    """Cosmos in one click, for somebody who is getting the stand-in by default."""
    if menu.served or not (model.family.stand_in and menu.models and menu.initial is None):
        return NO_OFFER
    if (other := manager.names.default_reasoner().alternative) is None:
        return NO_OFFER
    return offer_view(cosmos_offer(manager, other), f"Use {other.name}", other.id)


def reasoner_label(model: Reasoner) -> str:
    if model.family.stand_in:
        return f"{model.name} (stand-in)"
    return f"{model.name} (needs a token)" if model.gated else model.name


def model_choices(menu: ReasonerMenu) -> list[tuple[str, str]]:
    """Labels and names. The default has no name: a model that the user names is never replaced."""
    here = ", on this machine" if menu.served else ""
    listed = [(f"{reasoner_label(each)}{here}", menu.name_of(each)) for each in menu.models]
    if menu.served:
        return [("The server's model", ""), *listed]
    return listed if menu.initial or not listed else [("Best for this machine", ""), *listed]


def compare_choices(
    manager: Manager, menu: ReasonerMenu, name: str, model: Reasoner
) -> list[tuple[str, str]]:
    """The chosen model as it would run, then in every other way that it can, then the others."""
    if not menu.models:
        return []
    title = reasoner_name(model.name, stand_in=model.family.stand_in)
    ways = [(title, name)]
    with suppress(UserError):
        usual = manager.plan(model)
        ways = [(side_label(title, usual.backend, usual.precision), name)]
        for plan in manager.other_plans(model):
            via = join_via(model.id, f"{plan.backend} {plan.precision}")
            ways.append((side_label(title, plan.backend, plan.precision), via))
    same = (name, None if is_served(model) else menu.name_of(model))
    return ways + [each for each in model_choices(menu) if each[1] not in same]


def side_label(name: str, backend: str, precision: str) -> str:
    """How it runs comes first: that may be all that differs, and a closed menu cuts off the end."""
    if not precision:  # A server does not say.
        return f"{name} · on a server"
    runtime = backend_named(backend).title or backend
    return f"{precision_words(precision)} ({precision.upper()}) on {runtime} · {name}"
