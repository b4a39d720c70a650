"""The models for a user who names none. Pure functions of their arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog import Row
from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_NVFP4, POCKET, Generator
from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2_2B, STAND_IN, Reasoner
from cosmos_demo.engines.clip_budget import FEWEST_CLIP_TOKENS, LONGEST_WAIT_SECONDS
from cosmos_demo.engines.planner import can_run, pick
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.guard.memory import room_for_a_guard
from cosmos_demo.models.plan import Plan, fit_together
from cosmos_demo.units import format_bytes

_FEWEST_TOKENS_A_SECOND = 4


@dataclass(frozen=True)
class Default(Generic[Row]):
    model: Row
    reason: str
    # A Cosmos model that would run, where a stand-in is the default all the same.
    alternative: Row | None = None


def default_reasoner(hardware: Hardware, *, reason2_opens: bool) -> Default[Reasoner]:
    """The model for a user who names none."""
    if hardware.gpu is None:
        closed = {} if reason2_opens else {REASON2_2B: "it is gated"}
        return default_on_a_cpu(hardware, lambda model: pick(model, hardware), closed.get)
    first, second = REASON2_2B, COSMOS3_EDGE
    if reason2_opens and can_run(first, hardware):
        return Default(first, f"It fits the {hardware.gpu.name}, and you have access to it.")
    if can_run(second, hardware):
        why = "does not fit" if reason2_opens else "is gated, and could not be opened with a token"
        return Default(second, f"It is open to all; {first.name} {why}.")
    if can_run(first, hardware):
        return Default(
            STAND_IN, f"Only {first.name} fits, and it needs a token, so a stand-in answers."
        )
    return Default(STAND_IN, f"{_lack(hardware)}, so a small stand-in answers.")


def default_on_a_cpu(
    hardware: Hardware,
    plan_for: Callable[[Reasoner], Plan],
    obstacle: Callable[[Reasoner], str | None],
) -> Default[Reasoner]:
    """Cosmos where it is fast enough. `obstacle` says why a model cannot be downloaded."""
    why, alternative = "no Cosmos model fits in the free memory", None
    for model in (REASON2_2B, COSMOS3_EDGE):
        try:
            plan = plan_for(model)
        except UserError:
            continue
        # Edge comes last and is open to all, so it is the one that is offered.
        alternative = model
        if not _is_fast_enough(plan):
            why = "Cosmos would be slow on this CPU"
        elif problem := obstacle(model):
            why = f"{model.name} cannot be downloaded: {problem}"
        else:
            return Default(model, f"{_lack(hardware)}, but this CPU is fast enough for it.")
    reason = f"{_lack(hardware)}, and {why}. So a small stand-in answers, not Cosmos."
    return Default(STAND_IN, reason, alternative)


def _is_fast_enough(plan: Plan) -> bool:
    return (
        plan.speed is not None
        and plan.speed.first_token_seconds(FEWEST_CLIP_TOKENS) <= LONGEST_WAIT_SECONDS
        and plan.speed.tokens_per_second >= _FEWEST_TOKENS_A_SECOND
    )


def default_generator(hardware: Hardware, reasoner: Reasoner | None) -> Default[Generator]:
    """The best one that can stay loaded beside `reasoner`, or else the best that fits alone."""
    fitting = [row for row in (NANO_NVFP4, EDGE_DENSE) if hardware.gpu and can_run(row, hardware)]
    if not fitting:
        return Default(POCKET, f"{_lack(hardware)}, so a miniature stands in.")
    if reasoner is None:
        return Default(fitting[0], f"It fits the {hardware.device_name}.")
    for model in fitting:
        if stay_together(reasoner, model, hardware):
            return Default(model, f"It stays on the {hardware.device_name} beside {reasoner.name}.")
    return Default(
        fitting[0], f"It takes turns with {reasoner.name} on the {hardware.device_name}."
    )


def stay_together(reasoner: Reasoner, generator: Generator, hardware: Hardware) -> bool:
    if not (can_run(reasoner, hardware) and can_run(generator, hardware)):
        return False
    footprints = [pick(reasoner, hardware).footprint, pick(generator, hardware).footprint]
    footprints += (
        [room_for_a_guard(hardware)]
        if generator.capabilities.guarded and not traits_for(generator).screens_prompts
        else []
    )
    return fit_together(footprints) <= hardware.memory.free


def _lack(hardware: Hardware) -> str:
    if hardware.gpu:
        free = format_bytes(hardware.memory.free)
        return f"No Cosmos model fits the {free} free on the {hardware.gpu.name}"
    return "The GPU cannot be used" if hardware.trouble else "No NVIDIA GPU was found"
