"""How long a CPU takes over a request. `benchmarks/generate_estimate.py` checks the formulas."""

from dataclasses import dataclass

from cosmos_demo.catalog.generators import GeneratorShape
from cosmos_demo.catalog.guards import Guard
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.hardware import CpuSpeed, Hardware
from cosmos_demo.models.plan import BYTES_PER_VALUE
from cosmos_demo.recipe import FRAME_STEP, Recipe

# The system prompt, and the sentences about size and length.
_ADDED_TOKENS = 60
_CHARACTERS_A_TOKEN = 4
# The VAE's operations for a pixel, in units of its width squared, as torch counts them.
DECODING_THE_FIRST_FRAME, DECODING_FOUR_MORE = 348, 1123
# The guard's instructions, and its verdict.
_GUARD_READS, _GUARD_WRITES = 300, 8
# These three are fitted to the benchmark. A model reaches this share of a CPU's best speed.
SHARE_OF_BEST_SPEED = 0.7
# Setting a product up costs as much as this many more tokens.
_SETUP_TOKENS = 32
# Widening a weight costs as much as reading this many bytes.
_BYTES_A_WIDENED_WEIGHT = 20


@dataclass(frozen=True)
class Seconds:
    prompts: float
    steps: float
    decoding: float

    @property
    def total(self) -> float:
        return self.prompts + self.steps + self.decoding


def multiplies_in_fp32(arithmetic: str, hardware: Hardware) -> bool:
    return arithmetic == "bf16" and hardware.gpu is None and not hardware.cpu_has_bf16


def generating_seconds(
    shape: GeneratorShape, recipe: Recipe, arithmetic: str, hardware: Hardware
) -> Seconds:
    """A CPU with instructions for BF16 is taken to be no faster in it than in FP32."""
    speed, widened = hardware.cpu_speed, multiplies_in_fp32(arithmetic, hardware)
    assert speed is not None
    size = _BYTES_A_WIDENED_WEIGHT if widened else BYTES_PER_VALUE[arithmetic]

    def tower(tokens: int, keys: int) -> float:
        attention = _seconds(4 * shape.layers * shape.query_width * tokens * keys, speed)
        return _pass_seconds(shape.tower_parameters, size, tokens, speed) + attention

    # Guidance computes everything once more, for the negative prompt.
    texts = [recipe.prompt, *([recipe.negative_prompt] if recipe.guidance > 1 else [])]
    lengths = [_ADDED_TOKENS + len(text) // _CHARACTERS_A_TOKEN for text in texts]
    passes = [(recipe.tokens, length) for length in lengths]
    if recipe.controls and recipe.control_guidance != 1:
        passes.append((recipe.tokens // (1 + len(recipe.controls)), lengths[0]))
    a_step = sum(tower(latents, latents + length) for latents, length in passes)
    a_pixel = DECODING_THE_FIRST_FRAME + DECODING_FOUR_MORE * (recipe.chunk_frames // FRAME_STEP)
    pixels = recipe.chunks * recipe.width * recipe.height * MODES[recipe.mode].draws
    return Seconds(
        prompts=sum(tower(length, length) for length in lengths),
        steps=recipe.chunks * recipe.steps * a_step,
        decoding=_seconds(pixels * a_pixel * shape.decoder_width**2, speed),
    )


def screening_seconds(guard: Guard, prompt: str, arithmetic: str, speed: CpuSpeed) -> float:
    size, tokens = BYTES_PER_VALUE[arithmetic], _GUARD_READS + len(prompt) // _CHARACTERS_A_TOKEN
    writing = _GUARD_WRITES * guard.parameters * size / speed.bandwidth
    return _pass_seconds(guard.parameters, size, tokens, speed) + writing


def _pass_seconds(weights: int, bytes_a_weight: int, tokens: int, speed: CpuSpeed) -> float:
    """With so few tokens, reading the weights is not hidden behind the arithmetic."""
    reading = weights * bytes_a_weight / speed.bandwidth
    return reading + _seconds(2 * weights * (tokens + _SETUP_TOKENS), speed)


def _seconds(operations: float, speed: CpuSpeed) -> float:
    return operations / (SHARE_OF_BEST_SPEED * speed.flops)
