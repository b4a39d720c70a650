"""How PyTorch would run a generator on a machine: which weights go where, and in what form."""

import math
from dataclasses import replace

from cosmos_demo.backends.torch.reasoner_plans import DENSE, PACKED
from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS, Generator
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.generators.memory import TEXT_CACHE_TOKENS, decoding_bytes, layer_bytes
from cosmos_demo.models.guard.memory import room_for_a_guard
from cosmos_demo.models.plan import (
    BYTES_PER_VALUE,
    RUNTIME_BYTES,
    Footprint,
    Plan,
    need_sentence,
    precisions,
)
from cosmos_demo.quant.layout import PACKED_BYTES
from cosmos_demo.units import format_bytes

# Left for a reasoner and for long videos, before any memory is spent on speed.
_SPARE_BYTES = 12 * 10**9
_MOST_TEXT_SHARE_OF_A_GPU = 0.3


def generator_plan(model: Generator, hardware: Hardware) -> Plan:
    """In the first arithmetic that fits, or else the last."""
    for arithmetic, why in precisions(hardware, cpu_bf16_first=hardware.cpu_has_bf16).items():
        plan = plan_in(model, hardware, arithmetic)
        if plan.runs:
            return replace(plan, reason=f"{plan.reason} {why}.")
    return plan


def plan_in(
    model: Generator, hardware: Hardware, precision: str, *, may_unpack: bool = True
) -> Plan:
    shape, size, free = model.shape, BYTES_PER_VALUE[precision], hardware.memory.free
    dense_tower = shape.tower_parameters * size
    tower = int(shape.tower_parameters * PACKED_BYTES.get(model.packing, size))
    guard = room_for_a_guard(hardware) if model.capabilities.guarded else Footprint(0, 0, 0)
    draft = model.capabilities.preset("draft", video=True)
    draft_size = max(draft.tier.sizes.values(), key=math.prod)
    working = RUNTIME_BYTES + max(
        layer_bytes(shape, MOST_PROMPT_TOKENS, precision),
        decoding_bytes(shape, draft_size, draft.frames, precision, tiled=True),
    )
    cache = TEXT_CACHE_TOKENS * shape.layers * 2 * shape.kv_width * size
    weights = tower + shape.codec_parameters * size
    notes = []

    has_own_memory = hardware.gpu is not None and not hardware.gpu.unified
    # Embeddings are looked up in system memory, where BF16 ones stay mapped from their file.
    if not has_own_memory and precision != "bf16":
        weights += shape.vocabulary * shape.hidden * size
    spare = free - weights - cache - working - guard.resident
    offloaded = has_own_memory and tower > spare * _MOST_TEXT_SHARE_OF_A_GPU
    if offloaded:
        notes.append("The text weights visit the GPU once a prompt, to leave it room.")
        if tower > hardware.ram.free:
            notes.append(
                "They exceed the free system memory, so each time they are read from disk."
            )
    else:
        weights, spare = weights + tower, spare - tower
    # On ZeroGPU no kernel can run at load time, and each new worker copies every weight.
    may_unpack &= not (hardware.zerogpu or model.fp8)
    unpacked = may_unpack and model.packed and spare - (dense_tower - tower) >= _SPARE_BYTES
    if unpacked:
        weights += dense_tower - tower
        notes.append("With memory to spare, the generation tower is unpacked once.")
    elif model.packed:
        form = model.packing.upper()
        notes.append(f"The {form} weights stay packed, and are dequantized a layer at a time.")

    footprint = Footprint(weights, cache, working)
    with_guard = Footprint(weights + guard.resident, cache, max(working, guard.working))
    runs = with_guard.total <= free
    reason = " ".join([need_sentence(with_guard, precision, hardware), *(notes if runs else [])])
    # In any other precision than their own, dense weights are copies and not mapped from files.
    copied = 2 * (shape.vocabulary * shape.hidden * size + (0 if model.packed else dense_tower))
    if runs and has_own_memory and precision != "bf16" and copied > hardware.ram.free:
        runs = False
        reason = (
            f"Converting it to {precision.upper()} takes {format_bytes(copied)} of system memory, "
            f"and {format_bytes(hardware.ram.free)} is free."
        )
    backend = PACKED if model.packed else DENSE
    return Plan(backend, precision, runs, reason, footprint, offloaded, unpacked, model.packing)
