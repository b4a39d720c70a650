"""A reasoner in PyTorch against stock `generate()`: the same logits, its speed and its memory."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Any

import torch
from torch import Tensor

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.reasoners import random_clip, random_reasoner
from benchmarks.gpu.results import Result
from cosmos_demo.backends.torch.cuda_network import CudaNetwork
from cosmos_demo.backends.torch.packing import pack_linear
from cosmos_demo.backends.torch.reasoner import network_for
from cosmos_demo.events import Done, Event
from cosmos_demo.models.plan import BYTES_PER_VALUE, Plan
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.models.reasoners.loaded import LoadedReasoner
from cosmos_demo.models.reasoners.memory import estimate_footprint
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.weights import layer_linears
from cosmos_demo.quant.tuning import tune_linears
from cosmos_demo.run import RunContext

SECONDS = 110
_SHARE_OF_BANDWIDTH = 0.7


def run(bench: Bench) -> Iterator[Result]:
    made, count = random_reasoner(bench), 8 if bench.tiny else 64
    row, model, prompter = made.row, made.model, Prompter(made.processor, made.row.family)
    job = ReasonJob(
        random_clip(bench), False, "What happens?", row.family.direct_sampling, 4 * count, seed=0
    )
    rendered = prompter.render(job)
    prompt = prompter.clip_prompt(job.clip, rendered.head)
    question = prompter.encode(prompt.bridge + rendered.tail)
    # First, since making the network changes the model's modules.
    stock = _Stock(bench, model, prompt.inputs, question, count)

    footprint = estimate_footprint(row, bench.arithmetic)
    plan = Plan("torch", bench.arithmetic, True, "", footprint)
    network = network_for(model, row.family)
    loaded = LoadedReasoner(row, prompter, network, plan, bench.hardware.device_name)
    loaded.warm_up(RunContext())

    @torch.inference_mode()
    def logits_for(tokens: list[int]) -> Tensor:
        context = network.encode(prompt.inputs, lambda done: None)
        steps = [question, *([token] for token in tokens)]
        logits = torch.stack([context.extend(step) for step in steps])
        context.release()
        return logits

    logits = logits_for(stock.tokens[:-1])
    # Other kernels round otherwise, so the limit is set by how far stock is from itself.
    limit = max(4 * stock.own_error, 4 * torch.finfo(bench.dtype).eps, 1e-4)
    yield bench.at_most("Logits: error against generate()", _error(logits, stock.logits), limit)

    done = _answer(loaded, job)
    yield from _graphs_in_use(network, "CUDA graphs")
    a_token = 1 / done.tokens_per_second
    yield bench.speedup("A token, against generate()", a_token, stock.token_seconds, 4)
    first = bench.seconds(lambda: logits_for([]))
    yield bench.speedup("The first token, against generate()", first, stock.first_seconds)
    yield _share_of_bandwidth(bench, loaded, done)
    if bench.device == "cuda":
        waits = _waits(loaded, job, count)
        yield bench.at_most("Read-backs for each token", waits, 1)
    peak = bench.peak_bytes(lambda: _fill_the_cache(loaded, job, 1 if bench.tiny else 5))
    yield bench.memory("Peak memory, with the clip cache full", peak, footprint.total)

    whole = _followed_by(prompt.inputs, question + stock.tokens[:-1], bench.device)
    linears = {name: (dense.weight, dense.bias) for name, dense in layer_linears(model).items()}
    for packing in ("fp8", "nvfp4"):
        for name, (weight, bias) in linears.items():
            packed = pack_linear(weight, bias, packing, bench.dtype)
            model.get_decoder().layers.set_submodule(name, packed)
        if bench.device == "cuda":
            tune_linears(model, bench.dtype, lambda done: None)
        network, label = network_for(model, row.family), packing.upper()
        with torch.inference_mode():
            # So many rows are multiplied by the unpacked weights, and not by the fused kernels.
            expected = model(**whole, logits_to_keep=count, use_cache=False).logits[0]
        error = _error(logits_for(stock.tokens[:-1]), expected)
        yield bench.at_most(f"{label} logits: error against one pass", error, limit)
        done = _answer(LoadedReasoner(row, prompter, network, plan, ""), job)
        yield from _graphs_in_use(network, f"{label} CUDA graphs")
        yield bench.speedup(f"{label}: a token, against dense", 1 / done.tokens_per_second, a_token)


def _graphs_in_use(network: object, measure: str) -> Iterator[Result]:
    if isinstance(network, CudaNetwork):
        failure = network.graphs.failure
        yield Result(measure, failure or "In use", verdict="failed" if failure else "passed")


class _Stock:
    """Greedy `generate()`, after one run to warm it up. It is its own streamer, for the times."""

    def __init__(
        self, bench: Bench, model: Any, clip: dict[str, Tensor], question: list[int], count: int
    ) -> None:
        inputs = _followed_by(clip, question, bench.device)
        for _ in range(1 if bench.tiny else 2):
            self._times: list[float] = []
            output = model.generate(
                **inputs,
                max_new_tokens=count,
                do_sample=False,
                streamer=self,
                output_logits=True,
                return_dict_in_generate=True,
            )
        gaps = [after - before for before, after in pairwise(self._times)]
        self.first_seconds, self.token_seconds = gaps[0], median(gaps[1:])
        self.tokens: list[int] = output.sequences[0, -count:].tolist()
        self.logits = torch.cat(output.logits)
        with torch.inference_mode():
            whole = _followed_by(clip, question + self.tokens[:-1], bench.device)
            in_one_pass = model(**whole, logits_to_keep=count, use_cache=False).logits[0]
        self.own_error = _error(in_one_pass, self.logits)

    def put(self, tokens: Tensor) -> None:
        self._times.append(time.perf_counter())

    def end(self) -> None:
        pass


def _followed_by(clip: dict[str, Tensor], tokens: list[int], device: str) -> dict[str, Tensor]:
    text = torch.tensor([tokens])
    more = {"input_ids": text, "mm_token_type_ids": torch.zeros_like(text)}
    whole = clip | {name: torch.cat([clip[name], ids], 1) for name, ids in more.items()}
    whole["attention_mask"] = torch.ones_like(whole["input_ids"])
    return {name: tensor.to(device) for name, tensor in whole.items()}


def _error(found: Tensor, expected: Tensor) -> float:
    """At the worst token, as a share of its logits' length."""
    found, expected = found.float(), expected.float()
    return float(((found - expected).norm(dim=1) / expected.norm(dim=1)).max())


def _answer(loaded: LoadedReasoner, job: ReasonJob) -> Done:
    events: list[Event] = []
    loaded.run(job, RunContext(events.append))
    return next(event for event in events if isinstance(event, Done))


def _share_of_bandwidth(bench: Bench, loaded: LoadedReasoner, done: Done) -> Result:
    """A token has to read the language model's weights, and every earlier token's keys."""
    measure, shape = "Tokens a second", loaded.model.shape
    values = {"value": done.tokens_per_second}
    if bench.tiny:
        return Result(measure, f"{done.tokens_per_second:,.0f}", values=values)
    past = (done.prompt_tokens + done.new_tokens / 2) * shape.layers * 2 * shape.kv_width
    read = shape.layer_parameters + shape.vocabulary * shape.hidden + past
    limit = bench.bandwidth() / (read * BYTES_PER_VALUE[bench.arithmetic])
    share = done.tokens_per_second / limit
    return Result(
        measure,
        f"{done.tokens_per_second:,.0f}, which is {share:.0%} of the memory's limit",
        f"{_SHARE_OF_BANDWIDTH:.0%}",
        "met" if share >= _SHARE_OF_BANDWIDTH else "missed",
        values | {"limit": limit},
    )


def _waits(loaded: LoadedReasoner, job: ReasonJob, count: int) -> float:
    """How often torch says that it waits for the GPU, for each token of a longer reply."""
    found = []
    for tokens in (2, count):
        with warnings.catch_warnings(record=True, action="always") as said:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                done = _answer(loaded, replace(job, max_tokens=tokens))
            finally:
                torch.cuda.set_sync_debug_mode("default")
        waits = sum("called a synchronizing" in str(each.message) for each in said or ())
        found.append((waits, done.new_tokens))
    (few, short), (many, long) = found
    return (many - few) / (long - short)


def _fill_the_cache(loaded: LoadedReasoner, job: ReasonJob, clips: int) -> None:
    """Clips of twice the frames, which use the whole pixel budget."""
    frames = job.clip.frames * 2
    for number in range(clips):
        times = [number + at / 4 for at in range(len(frames))]
        clip = replace(job.clip, frames=frames, times=times, duration=times[-1] + 1)
        _answer(loaded, replace(job, clip=clip, max_tokens=4))
