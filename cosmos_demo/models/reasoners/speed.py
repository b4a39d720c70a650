"""Predict a reasoner's speed on a CPU, from its shape and from measured rates."""

from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.hardware import CpuSpeed
from cosmos_demo.models.plan import Speed

# The system prompt, the frames' times and a question.
_TEXT_TOKENS = 120
# Both are fitted to `benchmarks.ask_cpu`. The vision tower's time, against that of its Linears.
_VISION_OVERHEAD = 1.3
# The share of the slower of the memory and the kernel that writing a token reaches.
_EFFICIENCY = 0.8


def estimate_speed(model: Reasoner, cpu: CpuSpeed, weight_bytes: float, *, int8: bool) -> Speed:
    """`weight_bytes` is what one weight of the language model takes."""
    shape = model.shape
    text, vision = (cpu.prompt_ops, cpu.vision_ops) if int8 else (cpu.flops, cpu.flops)
    a_text_token = 2 * shape.layer_parameters / text
    a_patch = 2 * shape.vision_parameters / vision * _VISION_OVERHEAD
    weights = shape.layer_parameters + shape.vocabulary * shape.hidden
    writing = min(cpu.bandwidth / weight_bytes, cpu.token_ops / 2 if int8 else cpu.flops)
    return Speed(
        _TEXT_TOKENS * a_text_token,
        a_text_token + PATCHES_PER_TOKEN * a_patch,
        _EFFICIENCY * writing / weights,
    )
