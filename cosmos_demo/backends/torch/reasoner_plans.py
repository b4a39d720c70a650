"""How PyTorch would run a reasoner on a machine."""

from dataclasses import replace
from itertools import product

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import (
    BYTES_PER_VALUE,
    NO_BUILDS,
    OVERFLOWED,
    Builds,
    Plan,
    Speed,
    need_sentence,
    precisions,
)
from cosmos_demo.models.reasoners.memory import estimate_footprint, with_context
from cosmos_demo.models.reasoners.speed import estimate_speed

DENSE, PACKED = "torch", "fake-quant"
# On a CPU a packed layer writes its weight out at each call, and moves this many times the bytes.
_PACKED_COST = 4.5
# How much slower a prompt is in BF16, on a CPU with no instructions for it.
_EMULATED_BF16_COST = 8


def dense_plans(model: Reasoner, hardware: Hardware, builds: Builds = NO_BUILDS) -> list[Plan]:
    if model.packing:
        return []
    return [_dense(model, hardware, *choice) for choice in _arithmetics(hardware, builds).items()]


def packed_plans(model: Reasoner, hardware: Hardware, builds: Builds = NO_BUILDS) -> list[Plan]:
    packings = [model.packing] if model.packing else ["fp8", "nvfp4"]
    return [_packed(model, hardware, packing, builds) for packing in packings]


def _arithmetics(hardware: Hardware, builds: Builds) -> dict[str, str]:
    # Not BF16: a GPU gets FP16 only where it lacks that.
    if OVERFLOWED in builds.values():
        return {"fp32": "FP32, because its numbers overflowed in FP16"}
    return precisions(hardware)


def _dense(model: Reasoner, hardware: Hardware, arithmetic: str, why: str) -> Plan:
    footprint = estimate_footprint(model, arithmetic)
    need = need_sentence(footprint, arithmetic, hardware)
    runs = footprint.total <= hardware.memory.free
    speed = _speed(model, hardware, arithmetic, BYTES_PER_VALUE[arithmetic])
    return Plan(DENSE, arithmetic, runs, f"{need} {why}." if runs else need, footprint, speed=speed)


def _packed(model: Reasoner, hardware: Hardware, packing: str, builds: Builds) -> Plan:
    # Shorter conversations are the lesser loss, so they are tried before narrower weights.
    contexts = (None, model.family.context_tokens // 2)
    for tokens, arithmetic in product(contexts, _arithmetics(hardware, builds)):
        footprint = estimate_footprint(with_context(model, tokens), arithmetic, packing)
        if runs := footprint.total <= hardware.memory.free:
            break
    reason = need_sentence(footprint, packing, hardware)
    if runs:
        cost = (
            "some accuracy, and time on long prompts"
            if hardware.nvidia
            else "speed and some accuracy"
        )
        reason += (
            " Its checkpoint is stored that way."
            if model.packing
            else f" Packing its language model saves memory, and costs {cost}."
        )
        reason += f" Conversations are limited to {tokens:,} tokens." if tokens else ""
    return Plan(
        PACKED,
        arithmetic,
        runs,
        reason,
        footprint,
        packing=packing,
        context_tokens=tokens,
        # The same packing in FP16 is what failed.
        build_name=f"{packing} in {arithmetic}" if OVERFLOWED in builds.values() else "",
        speed=_speed(model, hardware, arithmetic, _PACKED_COST * BYTES_PER_VALUE[arithmetic]),
    )


def _speed(model: Reasoner, hardware: Hardware, arithmetic: str, size: float) -> Speed | None:
    if (cpu := hardware.cpu_speed) is None:
        return None
    if arithmetic == "bf16" and not hardware.cpu_has_bf16:
        cpu = replace(cpu, flops=cpu.flops / _EMULATED_BF16_COST)
    return estimate_speed(model, cpu, size, int8=False)
