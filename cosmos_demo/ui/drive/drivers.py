"""Which generator drives, and what is offered when the chosen one cannot."""

from contextlib import suppress
from dataclasses import dataclass

from cosmos_demo.catalog.generators import EDGE_DENSE, POCKET_DRIVE, Generator
from cosmos_demo.engines.planner import LOCALLY, join_via
from cosmos_demo.errors import UserError
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.units import format_bytes, format_duration
from cosmos_demo.workflows.drive import can_drive, recipe_of_a_move
from cosmos_demo.workflows.real_generator import cpu_seconds, download_estimate

# What the page may ask for in place of the form's model.
EDGE, MINIATURE = "edge", "miniature"


@dataclass(frozen=True)
class Driver:
    model: Generator
    # For the manager.
    name: str | None
    # Why the chosen generator does not drive. If `model` is still that one, nothing can.
    why_not: str = ""


def the_miniature(why_not: str = "") -> Driver:
    return Driver(POCKET_DRIVE, join_via(POCKET_DRIVE.id, LOCALLY), why_not)


def choose_driver(app: App, chosen: str | None, instead: object = None) -> Driver:
    """The miniature takes over unasked only from another, or where there is no choice of model."""
    menu = app.generators
    if instead == MINIATURE:
        return the_miniature()
    name = menu.allowed(menu.name_of(EDGE_DENSE) if instead == EDGE else chosen)
    model = app.manager.generator(name)
    if can_drive(model):
        return Driver(model, name)
    if model.miniature:
        return the_miniature()
    lack = "runs on a server" if model.server else "has no action heads"
    why_not = f"{model.name} {lack}, so it cannot be steered."
    if menu.models:
        return Driver(model, name, why_not)
    return the_miniature(f"{why_not} A miniature drives instead.")


def offers_beside(app: App, model: Generator) -> list[Message]:
    """The other drivers that one click would switch to."""
    offers = []
    if app.generators.models and not (can_drive(model) and not model.miniature):
        with suppress(UserError):  # It does not fit this machine.
            app.manager.plan(EDGE_DENSE)
            button = f"Drive with {EDGE_DENSE.name}"
            offers.append({"driver": EDGE, "button": button, "cost": _cost_of_edge(app)})
    # With a GPU, Cosmos is quick enough.
    if not model.miniature and not (can_drive(model) and app.manager.hardware().gpu):
        offers.append({"driver": MINIATURE, "button": "Use the miniature", "cost": ""})
    return offers


def _cost_of_edge(app: App) -> str:
    workflow, costs = app.generate_workflow, []
    if seconds := cpu_seconds(workflow, EDGE_DENSE, recipe_of_a_move(EDGE_DENSE)):
        costs.append(f"about {format_duration(seconds)} a move")
    if size := download_estimate(workflow, EDGE_DENSE):
        costs.append(f"a download of about {format_bytes(size)}")
    return f"Cosmos takes {', after '.join(costs)}." if costs else ""
