"""How onnxruntime would run a reasoner on a machine."""

from dataclasses import replace

from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.plan import (
    RUNTIME_BYTES,
    Builds,
    Footprint,
    Plan,
    live_values,
    need_sentence,
)
from cosmos_demo.models.reasoners.memory import estimate_footprint, with_context
from cosmos_demo.models.reasoners.speed import estimate_speed

NAME = "onnx"
BITS = {"int8": 8, "int4": 4, "fp32": None}
# With each block's scale, and the sum that onnxruntime keeps beside it.
_BYTES = {"int8": 1 + 8 / 128, "int4": 0.5 + 8 / 32, "fp32": 4.0}
_WHY = {
    "int8": "INT8 is the fastest precision on a CPU that keeps the answers close to the original.",
    "int4": "INT4 writes faster than INT8 and needs less memory, but loses some accuracy.",
    "fp32": "FP32 gives PyTorch's own answers.",
}
_SHORTEST_CONTEXT = 4096
# The vision tower takes one frame at a time, and this is a large one on a CPU.
_FRAME_TOKENS = 1024


def plans(model: Reasoner, hardware: Hardware, builds: Builds) -> list[Plan]:
    if reason := _obstacle(model, hardware):
        return [Plan(NAME, "", False, reason, Footprint(0, 0, 0))]
    int8, int4, fp32 = (_plan(model, hardware, builds, precision) for precision in BITS)
    return [int8, replace(int4, on_request=int8.runs), replace(fp32, on_request=True)]


def stored_bytes(model: Reasoner, precision: str) -> int:
    """The embeddings are not converted: they stay mapped from the checkpoint."""
    shape = model.shape
    others = shape.parameters - shape.layer_parameters - shape.vocabulary * shape.hidden
    # A head that shares the embeddings' weights is not among the parameters, and needs its own.
    others = max(others, shape.vision_parameters + shape.vocabulary * shape.hidden)
    wide = max(_BYTES[precision], _BYTES["int8"])
    return int(shape.layer_parameters * _BYTES[precision] + others * wide)


def _obstacle(model: Reasoner, hardware: Hardware) -> str:
    if model.packing:
        return f"Its export needs 16-bit weights, and these are in {model.packing.upper()}."
    if not model.family.exports_to_onnx:
        return f"Its architecture, {model.family.model_type}, has no ONNX export."
    if hardware.nvidia:
        return "It is for machines with no NVIDIA GPU."
    return "" if hardware.onnxruntime else "onnxruntime is not installed."


def _plan(model: Reasoner, hardware: Hardware, builds: Builds, precision: str) -> Plan:
    shape, longest = model.shape, model.family.context_tokens
    live = live_values(shape.vision_hidden, shape.vision_mlp)
    working = RUNTIME_BYTES + _FRAME_TOKENS * PATCHES_PER_TOKEN * live * 4
    for tokens in (longest, longest // 2, min(longest // 2, _SHORTEST_CONTEXT)):
        cache = estimate_footprint(with_context(model, tokens), "fp32").cache
        footprint = Footprint(stored_bytes(model, precision), cache, working)
        if runs := footprint.total <= hardware.memory.free:
            break
    reason, cpu = need_sentence(footprint, precision, hardware), hardware.cpu_speed
    if runs:
        status = builds.get(f"{NAME} {precision}")
        checked = status.reason if status else "It is converted and checked once, at first use."
        reason += f" {_WHY[precision]} {checked}"
        reason += f" Conversations are limited to {tokens:,} tokens." if tokens < longest else ""
    return Plan(
        NAME,
        "fp32",
        runs,
        reason,
        footprint,
        packing=precision if BITS[precision] else "",
        context_tokens=tokens,
        build_name=f"{NAME} {precision}",
        speed=estimate_speed(model, cpu, _BYTES[precision], int8=precision != "fp32")
        if cpu
        else None,
        device_name="CPU",
    )
