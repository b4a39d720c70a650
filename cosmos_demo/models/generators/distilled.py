"""Tell a distilled checkpoint, which takes a few fixed steps, from its configs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.quant.files import read_json
from cosmos_demo.quant.headers import FETCH_AGAIN

SCHEDULER_CONFIG = "scheduler/scheduler_config.json"
MODULAR_INDEX = "modular_model_index.json"
_USUAL_SCHEDULER = "UniPCMultistepScheduler"


@dataclass(frozen=True)
class Distillation:
    # The noise level at the start of each step.
    sigmas: tuple[float, ...]
    # Whether each step draws fresh noise.
    stochastic: bool


def distillation_in(label: str, folder: Path) -> Distillation | None:
    index = read_json(folder / MODULAR_INDEX) if (folder / MODULAR_INDEX).is_file() else {}
    return distillation_of(label, read_json(folder / SCHEDULER_CONFIG), index)


def distillation_of(
    label: str, scheduler: Mapping[str, Any], modular_index: Mapping[str, Any]
) -> Distillation | None:
    """None for an ordinary checkpoint. One that is neither is refused."""
    sampler = scheduler.get("fixed_step_sampler_config")
    sampler = sampler if isinstance(sampler, dict) else {}
    listed = sampler.get("t_list") or modular_index.get("distilled_sigmas")
    if not listed:
        if (kind := scheduler.get("_class_name", _USUAL_SCHEDULER)) == _USUAL_SCHEDULER:
            return None
        raise UserError(
            f"{label}'s scheduler is {str(kind)[:60]}, and it lists no steps to take with it.",
            f"A distilled checkpoint has them in {MODULAR_INDEX}. {FETCH_AGAIN}",
        )
    if not _are_sigmas(listed):
        raise UserError(
            f"{label}'s distilled steps are not noise levels that fall from 1 to 0.", FETCH_AGAIN
        )
    usual = "sde" if scheduler.get("stochastic_sampling", True) else "ode"
    # A list may end with the level at which the last step arrives.
    sigmas = tuple(float(sigma) for sigma in listed if sigma)
    return Distillation(sigmas, sampler.get("sample_type", usual) == "sde")


def _are_sigmas(listed: Any) -> bool:
    return (
        isinstance(listed, list)
        and all(isinstance(sigma, int | float) and 0 <= sigma <= 1 for sigma in listed)
        and listed[0] > 0
        and listed == sorted(set(listed), reverse=True)
    )
