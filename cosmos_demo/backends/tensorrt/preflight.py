"""Everything about a build that can be refused in its first seconds."""

import shutil
from dataclasses import replace
from pathlib import Path

from cosmos_demo.backends.tensorrt import plans
from cosmos_demo.backends.tensorrt.versions import RTX, RTX_TARGETS, installed_runtime
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import BYTES_PER_VALUE, precisions
from cosmos_demo.quant.layout import BYTES_A_WEIGHT
from cosmos_demo.units import format_bytes

# The graphs and the engines lie side by side until the end.
_COPIES_ON_DISK = 2
_COPIES_IN_MEMORY, _BUILDER_BYTES = 2, 1_000_000_000


def buildable_target(
    model: Reasoner | Generator, here: Hardware, other: Hardware | None
) -> Hardware:
    """The machine to build for, with the TensorRT that will do it. `other` is an assumed one."""
    target = other or here
    if reason := plans.obstacle(model, target):
        remedy = "It runs on PyTorch."
        if (target.gpu is None or target.apple) and "GPU" in reason:
            remedy = "To build for another machine, name it with --assume, such as rtx-4090."
        raise UserError(f"No engine can be built for {model.name}. {reason}", remedy)
    assert target.gpu is not None
    if other is None:
        if here.tensorrt is None:
            raise UserError("TensorRT is not installed.", f"Run `{plans.install_command(here)}`.")
        return here
    if target.gpu.capability not in RTX_TARGETS:
        raise UserError(
            f"The {target.gpu.name} needs classic TensorRT, which builds only on the GPU itself.",
            "Run this on that machine, without --assume.",
        )
    if (runtime := installed_runtime(RTX)) is None:
        raise UserError(
            "Building for another machine needs TensorRT-RTX, which is not installed.",
            "Run `pip install -e '.[tensorrt-rtx]'` in the app's folder.",
        )
    return replace(target, tensorrt=runtime)


def precisions_to_try(
    model: Reasoner | Generator, target: Hardware, asked: str | None
) -> list[str]:
    possible = plans.engine_precisions(model, target)
    if asked is None:
        return plans.default_precisions(model, target)
    if asked not in possible:
        raise UserError(
            f"{model.name} has no {asked.upper()} engine on the {target.device_name}.",
            f"Choose {' or '.join(possible)}.",
        )
    return [asked]


def check_room(model: Reasoner | Generator, precision: str, folder: Path, here: Hardware) -> None:
    if isinstance(model, Generator):
        engine, calibration = model.shape.tower_parameters * BYTES_A_WEIGHT, 0
    else:
        shape, in_fp8 = model.shape, precision == "fp8"
        engine = 2 * shape.parameters - in_fp8 * shape.layer_parameters
        on_the_cpu = in_fp8 and here.gpu is None
        calibration = on_the_cpu * shape.parameters * BYTES_PER_VALUE[calibration_arithmetic(here)]
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    for resource, needed, free, remedy in (
        (
            f"disk space in {existing}",
            engine * _COPIES_ON_DISK,
            shutil.disk_usage(existing).free,
            "Free some, or point COSMOS_DEMO_HOME or --out at a larger disk.",
        ),
        (
            "system memory",
            max(engine * _COPIES_IN_MEMORY, calibration) + _BUILDER_BYTES,
            here.ram.free,
            "Close other programs, or build on a larger machine.",
        ),
    ):
        if needed > free:
            raise UserError(
                f"Building {model.name}'s engine needs about {format_bytes(needed)} of {resource}, "
                f"and {format_bytes(free)} is free.",
                remedy,
            )


def calibration_arithmetic(here: Hardware) -> str:
    return next(iter(precisions(here, cpu_bf16_first=here.cpu_has_bf16)))
