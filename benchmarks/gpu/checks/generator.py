"""A Nano NVFP4 picture against diffusers and ModelOpt, and peak memory against the estimates."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks import quant_modelopt
from benchmarks.gpu.bench import Bench, Skip
from benchmarks.gpu.generators import RandomGenerator, as_dense
from benchmarks.gpu.results import Result
from cosmos_demo.backends.torch.generator_plans import plan_in
from cosmos_demo.events import Event, Generated
from cosmos_demo.hardware import TENSOR_CORES
from cosmos_demo.models.generators import memory
from cosmos_demo.models.generators.decoding import decode
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.loaded import LoadedGenerator, assemble
from cosmos_demo.models.generators.schedulers import scheduler_with_shift
from cosmos_demo.models.generators.stock import Cosmos3OmniPipeline
from cosmos_demo.models.loaded import LoadRequest, release_memory
from cosmos_demo.models.plan import RUNTIME_BYTES
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.layout import BYTES_A_WEIGHT
from cosmos_demo.recipe import RECIPE_VERSION, Recipe
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_bytes

SECONDS = 155
# The draft preset. The tokenizer has a token a byte, and NVIDIA's JSON prompts have about 1,500.
_PICTURE = Recipe("image", "A kite. " * 180, "", 832, 480, 1, 24, 20, 4, 3, 0, system_prompt=False)
_TINY_PICTURE = replace(_PICTURE, prompt="A kite", width=32, height=32, steps=2)
# As a share of what another seed changes.
_MOST_DIFFERENCE = 0.1
_WORKING_BYTES = 3 * 10**9


def run(bench: Bench) -> Iterator[Result]:
    picture = replace(_TINY_PICTURE if bench.tiny else _PICTURE, recipe_version=RECIPE_VERSION)
    generator = RandomGenerator(bench)
    engine = _load(bench, generator)
    yield Result("How the generator runs", engine.plan.reason)
    seconds = bench.seconds(partial(_generate, engine, picture), repeats=1)
    yield Result(
        "A draft picture, with a new prompt", f"{seconds:.2f} s", values={"value": seconds}
    )
    brief = replace(picture, steps=2)
    frames = _generate(engine, brief)
    unit = _difference(_generate(engine, replace(brief, seed=1)), frames)
    yield from _memory(bench, engine, brief)
    in_turn = partial(_generate, engine, replace(picture, recipe_version=1))
    yield bench.speedup("Guidance in one batch", seconds, bench.seconds(in_turn, repeats=1), 1)
    yield from _tensor_cores(bench, engine, picture, seconds)
    del engine, in_turn

    shape = generator.row.shape
    peers: list[tuple[str, Callable[[nn.Module], nn.Module], float, float]] = [
        (f"{bench.arithmetic.upper()} diffusers", as_dense, bench.dtype.itemsize, 2),
        ("ModelOpt's unpacking in diffusers", _unpacked_by_modelopt, BYTES_A_WEIGHT, 4),
    ]
    for name, place, size, target in peers:
        release_memory()
        need = 2 * size * (shape.tower_parameters + shape.vocabulary * shape.hidden)
        if obstacle := _obstacle(bench, place, int(need)):
            yield Result(f"A picture against {name}", obstacle, verdict="skipped")
            continue
        stock = Cosmos3OmniPipeline(generator.transformer(place), **generator.parts)
        share = _difference(_generate_in_stock(stock, brief), frames) / unit
        yield bench.at_most(f"Pixels against {name}, if a new seed is 1", share, _MOST_DIFFERENCE)
        # It is warm now, and one run is long enough: ModelOpt's may take a minute.
        started = time.perf_counter()
        _generate_in_stock(stock, picture)
        stock_seconds = time.perf_counter() - started
        yield bench.speedup(f"A picture against {name}", seconds, stock_seconds, target)
        del stock


def _load(bench: Bench, generator: RandomGenerator) -> LoadedGenerator:
    plan = plan_in(generator.row, bench.hardware, bench.arithmetic)
    if not plan.runs:
        raise Skip(plan.reason)
    load = LoadRequest(bench.scratch, plan, bench.hardware, lambda wanted: _free_bytes(bench))
    return assemble(generator.row, load, generator.transformer(nn.Module.cpu), generator.parts)


def _memory(bench: Bench, engine: LoadedGenerator, brief: Recipe) -> Iterator[Result]:
    footprint, vae = engine.plan.footprint, engine.pipeline.vae
    video = replace(brief, mode="video", frames=5)
    video = video if bench.tiny else replace(video, width=320, height=192, frames=49)
    peak = bench.peak_bytes(partial(_generate, engine, video))
    yield bench.memory("Peak memory of a draft video", peak, footprint.total)

    size = (32, 32) if bench.tiny else (832, 480)
    pixels = torch.zeros(1, 3, 5, *size[::-1], device=bench.device, dtype=bench.dtype)
    latents = pixels.new_zeros(1, vae.config.z_dim, 3, size[1] // 16, size[0] // 16)
    draw = partial(decode, engine.pipeline, latents, tiled=False, report=lambda done: None)
    for name, work, frames, estimate in (
        ("encoding a starting clip", partial(vae.encode, pixels), 5, memory.encoding_bytes),
        ("decoding a video", draw, 9, memory.decoding_bytes),
    ):
        need = RUNTIME_BYTES + estimate(engine.shape, size, frames, bench.arithmetic, tiled=False)
        if need > _free_bytes(bench):
            yield Result(f"Memory for {name}", "It would be tiled here.", verdict="skipped")
            continue
        before, peak = bench.peak_bytes(lambda: None), bench.peak_bytes(work)
        yield bench.memory(f"Memory for {name}", peak and peak - (before or 0), need)


def _tensor_cores(
    bench: Bench, engine: LoadedGenerator, picture: Recipe, usual_seconds: float
) -> Iterator[Result]:
    for precision in filter(bench.hardware.has_tensor_cores, TENSOR_CORES):
        measure = f"A picture on {precision.upper()} tensor cores"
        need = memory.tensor_core_bytes(engine.shape, precision, held_packed=False)
        if need + _WORKING_BYTES > _free_bytes(bench):
            yield Result(measure, f"It needs {format_bytes(need)} more.", verdict="skipped")
            continue
        work = partial(_generate, engine, replace(picture, tensor_cores=precision))
        yield bench.speedup(measure, bench.seconds(work, repeats=1), usual_seconds, 1)


def _generate(engine: LoadedGenerator, recipe: Recipe) -> np.ndarray:
    events: list[Event] = []
    engine.drop_caches()
    engine.run(GenerateJob(recipe), RunContext(events.append))
    assert isinstance(events[-1], Generated)
    return events[-1].frames


def _generate_in_stock(pipeline: Any, recipe: Recipe) -> np.ndarray:
    pipeline.set_progress_bar_config(disable=True)
    pipeline.scheduler = scheduler_with_shift(pipeline.scheduler.config, recipe.shift)
    output = pipeline(
        recipe.prompt,
        num_frames=recipe.frames,
        height=recipe.height,
        width=recipe.width,
        num_inference_steps=recipe.steps,
        guidance_scale=float(recipe.guidance),
        use_system_prompt=recipe.system_prompt,
        generator=torch.Generator().manual_seed(recipe.seed),
    )
    return np.stack(output.video)


class _ModelOptLinear(PackedLinear):
    """What ModelOpt's restored layer does at each call. Restoring a real one needs calibration."""

    def dequantize(self) -> torch.Tensor:
        return quant_modelopt.dequantize(self.packed_tensors(), self.dtype_witness.dtype)


def _unpacked_by_modelopt(module: nn.Module) -> nn.Module:
    if not isinstance(module, PackedLinear):
        return module
    dtype = module.dtype_witness.dtype
    return _ModelOptLinear(module.packed_tensors(), input_scale=module.input_scale, dtype=dtype)


def _obstacle(bench: Bench, place: object, weight_bytes: int) -> str:
    if place is _unpacked_by_modelopt and find_spec("modelopt") is None:
        return "nvidia-modelopt is not installed."
    if not bench.tiny and weight_bytes + _WORKING_BYTES > _free_bytes(bench):
        return f"Its {format_bytes(weight_bytes)} of weights do not fit."
    return ""


def _free_bytes(bench: Bench) -> int:
    if bench.device != "cuda":
        return bench.hardware.memory.free
    # What torch holds in its cache is free too. Emptying that would slow the timed runs down.
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return torch.cuda.mem_get_info()[0] + cached


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first.astype(float) - second).mean())
