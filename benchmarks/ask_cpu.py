"""The `onnx` backend against PyTorch in FP32: speed, memory and agreement."""

import argparse
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from benchmarks.measure import Row, in_fresh_process, print_table
from benchmarks.reasoner_full_size import write_checkpoint
from cosmos_demo.catalog.reasoners import STAND_IN
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Done
from cosmos_demo.examples import load_examples
from cosmos_demo.models.plan import Speed
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_bytes
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow

PARTS = ("stand-in", "full-size", "agreement")
FRAMES, CLIP_TOKENS, TOKENS, ROUNDS = 8, 512, 32, 2
QUESTION = "Describe this video in detail."
VIDEOS = [example.video for example in load_examples().values()]


@dataclass(frozen=True)
class Timing:
    first_token_seconds: float
    tokens_per_second: float
    prompt_tokens: int
    # What one token reads: the language model's stored weights, and the cache.
    bytes_a_token: int
    bandwidth: float
    predicted: Speed | None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--checkpoint", help="one that `reasoner_full_size` wrote before")
    parser.add_argument("--clips", nargs="+", type=Path, default=VIDEOS, help="for the agreement")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        # An empty store, so that the conversion is part of what is measured.
        os.environ["COSMOS_DEMO_HOME"] = folder
        if arguments.only in (None, "stand-in"):
            rows += speed_rows(STAND_IN.name, AskOptions(STAND_IN.id))
        if arguments.only in (None, "full-size"):
            checkpoint = arguments.checkpoint or f"{folder}/checkpoint"
            if not arguments.checkpoint:
                in_fresh_process(write_checkpoint, checkpoint)
            options = AskOptions(checkpoint, clip_tokens=CLIP_TOKENS)
            rows += speed_rows("Reason2-2B's shape", options, most_bytes=5e9)
        if arguments.only in (None, "agreement"):
            rows += in_fresh_process(agreement_rows, arguments.clips).value
    print_table(rows)


def speed_rows(name: str, options: AskOptions, most_bytes: float | None = None) -> list[Row]:
    own, peer = (in_fresh_process(timed, backend, options) for backend in ("onnx", "torch"))
    ours, theirs = own.value, peer.value
    faster = ours.tokens_per_second / theirs.tokens_per_second
    later = ours.first_token_seconds / theirs.first_token_seconds - 1
    share = ours.tokens_per_second * ours.bytes_a_token / ours.bandwidth
    rows = [
        Row(
            f"{name}: tokens a second",
            f"{faster:.1f}×: {ours.tokens_per_second:.1f} against {theirs.tokens_per_second:.1f}; "
            f"{share:.0%} of {format_bytes(ours.bandwidth)}/s",
            "2×",
            faster >= 2,
        ),
        Row(
            f"{name}: first token, after {ours.prompt_tokens} tokens",
            f"{later:+.0%}: {ours.first_token_seconds:.1f} s against "
            f"{theirs.first_token_seconds:.1f} s",
            "no later",
            later <= 0,
        ),
    ]
    if most_bytes and ours.predicted:
        peaks = f"{format_bytes(own.peak_bytes)} against {format_bytes(peer.peak_bytes)}"
        wait = ours.predicted.first_token_seconds(CLIP_TOKENS)
        predicted = f"{wait:.1f} s, and {ours.predicted.tokens_per_second:.1f} tokens a second"
        rows += [
            Row(f"{name}: peak memory", peaks, "5 GB", own.peak_bytes <= most_bytes),
            Row(f"{name}: the app's prediction", predicted),
        ]
    return rows


def timed(backend: str, options: AskOptions) -> Timing:
    manager = Manager(backend)
    options = replace(options, think=False, max_frames=FRAMES, max_tokens=TOKENS, temperature=0)
    workflow, replies = AskWorkflow(manager), []
    warming_up = replace(options, max_frames=2, max_tokens=2)
    for video, asked in zip(VIDEOS, [warming_up, *[options] * ROUNDS], strict=False):
        *_, done = workflow.ask(AskRequest(video, QUESTION, asked))
        assert isinstance(done, Done)
        assert (done.backend, done.cached_tokens) == (backend, 0)
        replies.append(done)
    model, cpu = manager.reasoner(options.model), manager.hardware().cpu_speed
    assert cpu is not None
    graphs = Path(os.environ["COSMOS_DEMO_HOME"]).glob(f"engines/{model.name}-*/decoder.weights")
    cache = replies[-1].prompt_tokens * model.shape.layers * 2 * model.shape.kv_width * 4
    return Timing(
        median(done.first_token_seconds for done in replies[1:]),
        median(done.tokens_per_second for done in replies[1:]),
        replies[-1].prompt_tokens,
        next(graphs).stat().st_size + cache,
        cpu.bandwidth,
        manager.plan(model).speed,
    )


def agreement_rows(clips: list[Path]) -> list[Row]:
    from cosmos_demo.backends.agreement import compare, trace
    from cosmos_demo.backends.registry import backend_named
    from cosmos_demo.media import read_clip
    from cosmos_demo.models.loaded import LoadedModel, LoadRequest
    from tests.support.asking import job

    def load(backend: str, precision: str) -> LoadedModel:
        manager = Manager(backend, precision=precision)
        folder = manager.files(STAND_IN).fetch(RunContext())
        request = LoadRequest(folder, manager.plan(STAND_IN), manager.hardware())
        backend_named(backend).prepare(STAND_IN, request)
        return backend_named(backend).load(STAND_IN, request)

    read = (read_clip(clip, max_frames=2, max_side=STAND_IN.family.max_side) for clip in clips)
    jobs = [job(clip, QUESTION, think=False, max_tokens=128) for clip in read]
    leader, rows = trace(load("torch", "fp32"), jobs, None, lambda _: None), []
    for precision, least in (("int8", 0.95), ("int4", None)):
        found = compare(leader, trace(load("onnx", precision), jobs, leader, lambda _: None))
        row = Row(f"{STAND_IN.name} in {precision}", f"{found} over {len(leader.logits)} tokens")
        rows.append(replace(row, target=f"{least:.0%}", met=found.top_1 >= least) if least else row)
    return rows


if __name__ == "__main__":
    main()
