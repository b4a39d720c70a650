"""How PyTorch would run a reasoner on a machine."""

from dataclasses import replace
from itertools import product

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import BYTES_PER_VALUE, Plan, Speed, need_sentence, precisions
from cosmos_demo.models.reasoners.memory import estimate_footprint, with_context
from cosmos_demo.models.reasoners.speed import estimate_speed

DENSE, PACKED = "torch", "fake-quant"
# A packed layer writes its weight out at each call, which moves this many times the bytes.
_PACKED_COST = 4.5
# How much slower a prompt is in BF16, on a CPU with no instructions for it.
_EMULATED_BF16_COST = 8


def dense_plans(model: Reasoner, hardware: Hardware) -> list[Plan]:
    return [_dense(model, hardware, *choice) for choice in precisions(hardware).items()]


def packed_plans(model: Reasoner, hardware: Hardware) -> list[Plan]:
    return [_packed(model, hardware, packing) for packing in ("fp8", "nvfp4")]


def _dense(model: Reasoner, hardware: Hardware, arithmetic: str, why: str) -> Plan:
    footprint = estimate_footprint(model, arithmetic)
    need = need_sentence(footprint, arithmetic, hardware)
    runs = footprint.total <= hardware.memory.free
    speed = _speed(model, hardware, arithmetic, BYTES_PER_VALUE[arithmetic])
    return Plan(DENSE, arithmetic, runs, f"{need} {why}." if runs else need, footprint, speed=speed)


def _packed(model: Reasoner, hardware: Hardware, packing: str) -> Plan:
    # Shorter conversations are the lesser loss, so they are tried before narrower weights.
    contexts = (None, model.family.context_tokens // 2)
    for tokens, arithmetic in product(contexts, precisions(hardware)):
        footprint = estimate_footprint(with_context(model, tokens), arithmetic, packing)
        if runs := footprint.total <= hardware.memory.free:
            break
    reason = need_sentence(footprint, packing, hardware)
    if runs:
        reason += " Packing its language model saves memory, and costs speed and some accuracy."
        reason += f" Conversations are limited to {tokens:,} tokens." if tokens else ""
    return Plan(
        PACKED,
        arithmetic,
        runs,
        reason,
        footprint,
        packing=packing,
        context_tokens=tokens,
        speed=_speed(model, hardware, arithmetic, _PACKED_COST * BYTES_PER_VALUE[arithmetic]),
    )


def _speed(model: Reasoner, hardware: Hardware, arithmetic: str, size: float) -> Speed | None:
    if (cpu := hardware.cpu_speed) is None:
        return None
    if arithmetic == "bf16" and not hardware.cpu_has_bf16:
        cpu = replace(cpu, flops=cpu.flops / _EMULATED_BF16_COST)
    return estimate_speed(model, cpu, size, int8=False)
