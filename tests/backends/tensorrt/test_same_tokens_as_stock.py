"""The graphs in FP32, through the product's own backend and decode loop."""

import threading
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.backends.tensorrt import limits
from cosmos_demo.backends.tensorrt.kv_buffer import KvBuffer
from cosmos_demo.backends.tensorrt.loading import load_engine
from cosmos_demo.backends.tensorrt.runtime import compile_engine
from cosmos_demo.errors import Stopped
from cosmos_demo.graphs.decoder import write_decoder
from cosmos_demo.graphs.operators import Operators
from cosmos_demo.graphs.vision import write_vision
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Footprint, Plan
from cosmos_demo.models.reasoners.adapter import adapter_for
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.models.reasoners.weights import load_model
from cosmos_demo.run import RunContext
from tests.support.asking import job, noise_clip
from tests.support.onnx_tensorrt import gpu_on_the_cpu
from tests.support.stock import Stock
from tests.support.tiny_reasoners import ARCHITECTURES

pytestmark = pytest.mark.slow


@pytest.fixture
def engine_for(tensorrt, manager, tmp_path):
    def build(folder, context_tokens=16384):
        model, hardware = manager.reasoner(str(folder)), gpu_on_the_cpu()
        model = replace(model, family=replace(model.family, context_tokens=context_tokens))
        weights, operators = load_model("tiny", folder, None, "cpu"), Operators(torch.float32)
        write_vision(
            tmp_path / "vision.onnx", adapter_for(model.family).vision_tower(weights), operators, id
        )
        write_decoder(tmp_path / "decoder.onnx", weights, operators, id)
        for graph in tmp_path.glob("*.onnx"):
            plan, profile = graph.with_suffix(".engine"), limits.profile_for(model)
            compile_engine(hardware.tensorrt, (8, 9), graph, plan, profile, bool)
        plan = Plan("tensorrt", "fp32", True, "", Footprint(0, 0, 0))
        return load_engine(model, LoadRequest(folder, plan, hardware), tmp_path)

    return build


def reply(engine, asked, stop=None, emit=id):
    events = []
    run = RunContext(lambda event: (events.append(event), emit(event)), stop or threading.Event())
    engine.run(asked, run)
    return events[-1]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_tokens_equal_generates_at_every_size_cold_and_cached(
    engine_for, reasoner, monkeypatch, architecture
):
    monkeypatch.setattr(limits, "_TOKENS_AT_ONCE", 40)  # So that a clip is read in several parts.
    monkeypatch.setattr("cosmos_demo.models.reasoners.decode._TOKENS_A_STEP", 40)
    folder = reasoner(architecture)
    engine, stock = engine_for(folder, context_tokens=560), Stock(folder)
    clips = [
        noise_clip(0),
        noise_clip(1, (0.0, 0.2, 0.9, 1.0, 2.5), (160, 64)),
        noise_clip(2, (0.0,), (200, 130)),
        noise_clip(3, (0.0,), (64, 64)),
    ]
    cached = []
    # Users take turns, and their clips do not all fit the buffer.
    for number in (0, 1, 0, 2, 1, 3, 3, 0, 2):
        history = (Exchange("Who?", "Nobody."),) * (len(cached) % 2)
        asked = job(clips[number], history=history, max_tokens=12)
        done = reply(engine, asked)
        assert (done.backend, done.draft.tokens) == ("tensorrt", stock.tokens(asked))
        cached.append(done.cached_tokens > 0)
    repeats = [cached[turn] for turn in (2, 4, 6, 7, 8)]
    assert any(repeats)
    assert not all(repeats)


def test_the_cache_stays_in_one_buffer_and_new_rows_land_right_after_the_past(
    engine_for, reasoner, tensorrt
):
    engine = engine_for(reasoner())
    reply(engine, job(max_tokens=5))
    rows = engine.network.buffer.rows
    steps = [(shapes["past"][0], places) for shapes, places in tensorrt.calls if "past" in shapes]
    assert len(steps) == 6
    for length, places in steps:
        assert (places["past"], places["new_rows"]) == (rows.data_ptr(), rows[length].data_ptr())


def test_stop_while_a_clip_is_read_gives_its_rows_back(engine_for, reasoner):
    engine, stop = engine_for(reasoner(), context_tokens=400), threading.Event()
    for _ in range(2):
        stop.clear()
        with pytest.raises(Stopped):
            reply(engine, job(), stop, lambda event: event.fraction > 0 and stop.set())
    assert engine.network.buffer._spans == []
    assert reply(engine, job(max_tokens=4)).draft.tokens == Stock(reasoner()).tokens(
        job(max_tokens=4)
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-400, 400)), max_size=30))
def test_clips_keep_their_rows_however_they_grow_shrink_and_move(changes):
    buffer, spans, kept = KvBuffer(torch.zeros(1000)), {}, {}
    for stamp, (name, change) in enumerate(changes):
        if name not in spans:
            spans[name], kept[name] = buffer.open(), []
        change = min(change, 1000 - sum(map(len, kept.values())))
        if change > 0:
            added = torch.arange(change) + 1000.0 * stamp
            buffer.past_and_next(spans[name], change)[1].copy_(added)
            kept[name] += added.tolist()
        elif change:
            del kept[name][change:]
        spans[name].length = len(kept[name])
        if not kept[name]:
            buffer.close(spans.pop(name))
        for other, span in spans.items():
            assert buffer.rows[span.start : span.start + span.length].tolist() == kept[other]
