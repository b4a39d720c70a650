"""TensorRT's 16-bit reasoner and its denoiser against PyTorch: results, speed and memory."""

import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import torch

from benchmarks.gpu.bench import Bench, Skip
from benchmarks.gpu.generators import RandomGenerator
from benchmarks.gpu.reasoners import random_clip, random_reasoner
from benchmarks.gpu.results import Result
from cosmos_demo.backends.agreement import trace
from cosmos_demo.backends.tensorrt import plans
from cosmos_demo.backends.tensorrt.check import MOST_DENOISER_ERROR
from cosmos_demo.backends.tensorrt.limits import profile_for
from cosmos_demo.backends.tensorrt.store import engine_folder_for
from cosmos_demo.backends.torch.network import TorchNetwork
from cosmos_demo.catalog.generators import NANO_NVFP4
from cosmos_demo.catalog.reasoners import REASON2_2B, Sampling
from cosmos_demo.models.generators.towers import Rotation, run_generation_layer
from cosmos_demo.models.loaded import LoadRequest, release_memory
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.run import RunContext

SECONDS = 100
# Unrelated logits differ by 1.4.
_MOST_ERROR = 0.1
_DENOISER_LAYERS = 4


def run(bench: Bench) -> Iterator[Result]:
    yield from check_reasoner(bench, bench.arithmetic, _MOST_ERROR)
    release_memory()
    if reason := plans.obstacle(NANO_NVFP4, bench.hardware):
        yield Result("The denoiser", reason, verdict="skipped")
    else:
        yield from _denoiser(bench)


def check_reasoner(bench: Bench, precision: str, most_error: float) -> Iterator[Result]:
    plan = _plan_in(bench, precision)
    from cosmos_demo.backends.tensorrt.export import Export
    from cosmos_demo.backends.tensorrt.loading import load_engine

    made, hardware = random_reasoner(bench), bench.hardware
    row, prompter = made.row, Prompter(made.processor, made.row.family)
    job = ReasonJob(
        random_clip(bench), False, "What happens?", Sampling(0), 8 if bench.tiny else 32
    )
    peer = SimpleNamespace(prompter=prompter, network=TorchNetwork(made.model, prompter.adapter))
    # The first time compiles kernels and captures graphs.
    leader = trace(peer, [job, job], None, lambda done: None)
    source = made.save(bench.scratch / "reasoner")
    del made, peer
    release_memory()

    started = time.perf_counter()
    stored = engine_folder_for(row, source, plan.precision, hardware, bench.scratch / "engines")
    export = Export(row, source, plan.precision, hardware, hardware, RunContext())
    export.into(stored, keep_graphs=False)
    seconds = time.perf_counter() - started
    yield Result(f"Building {plan.label}", f"{seconds:.0f} s", values={"value": seconds})

    before = _used_bytes(bench)
    engine = load_engine(row, LoadRequest(source, plan, hardware), stored.folder)
    own = trace(engine, [job, job], leader, lambda done: None)
    error = float((own.logits - leader.logits).norm() / leader.logits.norm())
    yield bench.at_most("Logits: error against the stock model", error, most_error)
    times = own.seconds_for_an_answer, leader.seconds_for_an_answer
    yield bench.speedup("A clip and 256 tokens, against the stock model", *times, 4)
    held = _used_bytes(bench) - before if bench.device == "cuda" else None
    yield bench.memory("Memory that the reasoner holds", held, plan.footprint.total)


@torch.inference_mode()
def _denoiser(bench: Bench) -> Iterator[Result]:
    """A few layers, on a draft picture's latents. The `generator` group checks their peer."""
    from cosmos_demo.backends.tensorrt.engine import TensorRtEngine
    from cosmos_demo.backends.tensorrt.generator import denoise
    from cosmos_demo.backends.tensorrt.runtime import compile_engine
    from cosmos_demo.graphs.denoiser import write_denoiser

    runtime, gpu = bench.hardware.tensorrt, bench.hardware.gpu
    assert runtime is not None
    assert gpu is not None
    transformer = RandomGenerator(bench).transformer(torch.nn.Module.cpu)
    transformer.layers = layers = transformer.layers[:_DENOISER_LAYERS]
    graph, plan = bench.scratch / "denoiser.onnx", bench.scratch / "denoiser.engine"
    write_denoiser(graph, transformer, bench.dtype, lambda done: None)
    compile_engine(runtime, gpu.capability, graph, plan, profile_for(NANO_NVFP4), lambda _: True)
    engine, config = TensorRtEngine(runtime, plan), transformer.config
    layers.to(bench.device)

    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=bench.device, dtype=bench.dtype)

    latents, text = (6, 20) if bench.tiny else (390, 1400)
    # Small, so that what the layers add to it is not lost in rounding.
    hidden, angles = noise(latents, config.hidden_size) / 1000, noise(latents, config.head_dim)
    rotation = Rotation(angles.cos(), angles.sin())
    states = noise(len(layers), 2, text, config.num_key_value_heads, config.head_dim)

    def in_torch() -> torch.Tensor:
        result = hidden
        for layer, state in zip(layers, states, strict=True):
            result = run_generation_layer(layer, result, rotation, state)
        return result

    in_engine = partial(denoise, engine, hidden, rotation, states)
    expected, found = (way().float() - hidden for way in (in_torch, in_engine))
    error = float((found - expected).norm() / expected.norm())
    yield bench.at_most("The denoiser: error against PyTorch", error, MOST_DENOISER_ERROR)
    times = bench.seconds(in_engine), bench.seconds(in_torch)
    yield bench.speedup("The denoiser's layers, against PyTorch", *times, 1)


def _plan_in(bench: Bench, precision: str) -> Plan:
    if reason := plans.obstacle(REASON2_2B, bench.hardware):
        raise Skip(reason)
    if bench.hardware.tensorrt and not find_spec("onnx"):
        raise Skip("onnx is not installed.")
    for plan in plans.plans(REASON2_2B, bench.hardware, plans.as_if_built([precision])):
        if plan.precision == precision:
            if not plan.runs:
                raise Skip(plan.reason)
            return plan
    raise Skip(f"This GPU has no {precision.upper()}.")


def _used_bytes(bench: Bench) -> int:
    """By the driver's count, since torch does not see TensorRT's memory."""
    if bench.device != "cuda":
        return 0
    release_memory()
    free, total = torch.cuda.mem_get_info()
    return total - free
