"""For somebody who is looking at the miniature: what a real generator would take here."""

import math
import shlex
from dataclasses import dataclass

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_NVFP4, Generator
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.planner import can_run, plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.generators.cpu_time import generating_seconds, screening_seconds
from cosmos_demo.models.guard.memory import guard_arithmetic
from cosmos_demo.quant.layout import BYTES_A_WEIGHT
from cosmos_demo.recipe import Recipe
from cosmos_demo.units import format_bytes, format_duration
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe, shown_size

_PUBLISHED_BYTES_A_WEIGHT = 2


@dataclass(frozen=True)
class QuickPicture:
    """The quickest picture that Cosmos can make on this CPU."""

    model: Generator
    recipe: Recipe
    seconds: float
    download_bytes: int

    def sentence(self) -> str:
        size = shown_size((self.recipe.width, self.recipe.height))
        return f"{self.model.name} can make a real {size} picture on this CPU in {self.cost()}."

    def cost(self) -> str:
        download = f", after a download of about {format_bytes(self.download_bytes)}"
        return f"about {format_duration(self.seconds)}{download if self.download_bytes else ''}"

    def command(self) -> str:
        return (
            f"cosmos-demo generate {shlex.quote(self.recipe.prompt)} --model {self.model.name} "
            f"--size {self.recipe.width}x{self.recipe.height} --out cosmos.png"
        )


def quick_picture(workflow: GenerateWorkflow) -> QuickPicture | None:
    """None with a GPU or a server, and where it does not fit. It asks nothing of the network."""
    manager, model = workflow.manager, EDGE_DENSE
    if not manager.hosts(Generator):
        return None
    size = min(model.capabilities.sizes, key=math.prod)
    recipe = make_recipe(GenerateOptions(example_prompt(model), "image", size=size), model)
    if (seconds := cpu_seconds(workflow, model, recipe)) is None:
        return None
    return QuickPicture(model, recipe, seconds, download_estimate(workflow, model))


def download_estimate(workflow: GenerateWorkflow, model: Generator) -> int:
    """What its first result would download, with the guardrail. It asks nothing of the network."""
    manager = workflow.manager
    download = published_bytes(model) if manager.folder(model) is None else 0
    if workflow.guardrail and manager.folder(TEXT_GUARD) is None:
        download += TEXT_GUARD.parameters * _PUBLISHED_BYTES_A_WEIGHT
    return download


def published_bytes(model: Generator) -> int:
    """About how much its files hold, worked out from its shape."""
    shape = model.shape
    a_tower_weight = BYTES_A_WEIGHT if model.packed else _PUBLISHED_BYTES_A_WEIGHT
    others = 2 * shape.vocabulary * shape.hidden + shape.codec_parameters
    return int(2 * shape.tower_parameters * a_tower_weight + others * _PUBLISHED_BYTES_A_WEIGHT)


def example_prompt(model: Generator) -> str:
    """One for a picture."""
    return next(idea.prompt for idea in model.capabilities.ideas if idea.mode == "image")


def cpu_seconds(workflow: GenerateWorkflow, model: Generator, recipe: Recipe) -> float | None:
    """None unless `model` is a real generator that would run on this machine's CPU."""
    if model.miniature or not traits_for(model).local:
        return None
    hardware = workflow.manager.hardware()
    if hardware.gpu or hardware.cpu_speed is None:
        return None
    try:
        arithmetic = workflow.manager.plan(model).arithmetic
    except UserError:
        return None
    seconds = generating_seconds(model.shape, recipe, arithmetic, hardware).total
    if workflow.guardrail:
        arithmetic = guard_arithmetic(hardware)
        seconds += screening_seconds(TEXT_GUARD, recipe.prompt, arithmetic, hardware.cpu_speed)
    return seconds


def real_generator_advice(hardware: Hardware) -> str:
    rows = (NANO_NVFP4, EDGE_DENSE)
    if fitting := [row.name for row in rows if can_run(row, hardware)]:
        return f"{' and '.join(fitting)} would fit this machine."
    least = plans_for(EDGE_DENSE, hardware)[-1].footprint.total
    return (
        f"No real generator fits this machine: the smallest, {EDGE_DENSE.name}, "
        f"needs about {format_bytes(least)}."
    )
