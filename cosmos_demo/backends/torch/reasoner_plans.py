"""How PyTorch would run a reasoner on a machine."""

from itertools import product

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import BYTES_PER_VALUE, Plan, need_sentence, precisions
from cosmos_demo.models.reasoners.memory import estimate_footprint, with_context
from cosmos_demo.models.reasoners.speed import estimate_speed

DENSE, PACKED = "torch", "fake-quant"


def dense_plans(model: Reasoner, hardware: Hardware) -> list[Plan]:
    return [_dense(model, hardware, *choice) for choice in precisions(hardware).items()]


def packed_plans(model: Reasoner, hardware: Hardware) -> list[Plan]:
    return [_packed(model, hardware, packing) for packing in ("fp8", "nvfp4")]


def _dense(model: Reasoner, hardware: Hardware, arithmetic: str, why: str) -> Plan:
    footprint = estimate_footprint(model, arithmetic)
    need = need_sentence(footprint, arithmetic, hardware)
    runs = footprint.total <= hardware.memory.free
    cpu = hardware.cpu_speed if arithmetic == "fp32" else None
    speed = cpu and estimate_speed(model, cpu, BYTES_PER_VALUE[arithmetic], int8=False)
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
    return Plan(PACKED, arithmetic, runs, reason, footprint, packing=packing, context_tokens=tokens)
