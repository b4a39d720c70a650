"""How much memory a guard needs."""

from cosmos_demo.catalog.guards import GUARDS, Guard
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import (
    BYTES_PER_VALUE,
    RUNTIME_BYTES,
    Footprint,
    precisions,
)

# The classifier's keys, values and activations for the longest prompt.
_WORKING_VALUES = 300_000_000


def guard_arithmetic(hardware: Hardware) -> str:
    return next(iter(precisions(hardware, cpu_bf16_first=hardware.cpu_has_bf16)))


def guard_footprint(guard: Guard, hardware: Hardware) -> Footprint:
    """On a GPU with its own memory, a guard's weights are there only while it works."""
    size = BYTES_PER_VALUE[guard_arithmetic(hardware)]
    weights, working = guard.parameters * size, _WORKING_VALUES * size + RUNTIME_BYTES
    offloaded = hardware.gpu is not None and not hardware.gpu.unified
    return Footprint(0, 0, weights + working) if offloaded else Footprint(weights, 0, working)


def room_for_a_guard(hardware: Hardware) -> Footprint:
    return max((guard_footprint(guard, hardware) for guard in GUARDS), key=lambda each: each.total)
