"""What to tell somebody with no GPU about Cosmos: the download, the wait and what it sees."""

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.units import format_bytes, format_duration


def cosmos_offer(manager: Manager, model: Reasoner) -> str:
    """It uses no network, so the size is that of the catalog's parameters in 16 bits."""
    speed, seconds = manager.plan(model).speed, manager.clip_budget(model).seconds
    sentence = f"{model.name} would run here"
    if manager.folder(model) is None:
        sentence += f", after a download of about {format_bytes(2 * model.shape.parameters)}"
    if speed is None or seconds is None:
        return f"{sentence}."
    return (
        f"{sentence}. Expect about {format_duration(round(seconds))} before each new clip's answer "
        f"starts, and then {speed.tokens_per_second:.1f} tokens a second."
    )


def budget_sentence(manager: Manager, model: Reasoner) -> str:
    """Empty unless the default was reduced for this CPU."""
    budget = manager.clip_budget(model)
    if not budget.reduced:
        return ""
    when = f"in about {format_duration(round(budget.seconds))}" if budget.seconds else "sooner"
    return (
        f"To start answering {when} on this CPU, it sees {budget.frames} frames in "
        f"{budget.tokens:,} tokens."
    )
