"""The graphs in FP32, through the product's own backend and decode loop."""

import threading
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.backends.store import RUNTIME_CACHE
from cosmos_demo.backends.tensorrt import limits
from cosmos_demo.backends.tensorrt.kv_buffer import KvBuffer
from cosmos_demo.backends.tensorrt.loading import load_engine
from cosmos_demo.backends.tensorrt.runtime import compile_engine
from cosmos_demo.backends.tensorrt.versions import CLASSIC, RTX
from cosmos_demo.errors import Stopped
from cosmos_demo.graphs.decoder import write_decoder
from cosmos_demo.graphs.operators import TensorRtOperators
from cosmos_demo.graphs.vision import write_vision
from cosmos_demo.hardware import Runtime
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Footprint, Plan
from cosmos_demo.models.reasoners.adapter import adapter_for
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.models.reasoners.weights import load_model
from cosmos_demo.run import RunContext
from tests.support.asking import job, noise_clip
from tests.support.onnx_tensorrt import gpu_on_the_cpu
from tests.support.shadow_device import shadow_device
from tests.support.stock import Stock
from tests.support.tiny_reasoners import ARCHITECTURES

pytestmark = pytest.mark.slow
REAL_SIZES = {"PAGE_TOKENS": limits.PAGE_TOKENS, "PIECE_TOKENS": limits.PIECE_TOKENS}


@pytest.fixture
def engine_for(tensorrt, manager, tmp_path):
    def build(folder, context_tokens=16384, device="cpu", module=RTX):
        model, hardware = manager.reasoner(str(folder)), gpu_on_the_cpu(device=device)
        model = replace(model, family=replace(model.family, context_tokens=context_tokens))
        runtime = Runtime(module, "10.13")
        if not tensorrt.built:
            weights = load_model("tiny", folder, None, "cpu")
            tower = adapter_for(model.family).vision_tower(weights)
            operators = TensorRtOperators(torch.float32, limits.PAGE_TOKENS)
            write_vision(tmp_path / "vision.onnx", tower, operators, id)
            write_decoder(tmp_path / "decoder.onnx", weights, operators, id)
            for graph in tmp_path.glob("*.onnx"):
                plan, profile = graph.with_suffix(".engine"), limits.profile_for(model)
                compile_engine(runtime, (8, 9), graph, plan, profile, bool)
        plan = Plan("tensorrt", "fp32", True, "", Footprint(0, 0, 0))
        load = LoadRequest(folder, plan, replace(hardware, tensorrt=runtime))
        return load_engine(model, load, tmp_path)

    return build


def reply(engine, asked, stop=None, emit=id):
    events = []
    run = RunContext(lambda event: (events.append(event), emit(event)), stop or threading.Event())
    engine.run(asked, run)
    return events[-1]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_tokens_equal_generates_at_every_size_cold_and_cached(
    engine_for, reasoner, architecture
):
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


def test_a_clip_and_a_thousand_tokens_meet_four_shapes_and_the_past_stays_where_it_is(
    engine_for, reasoner, tensorrt, monkeypatch
):
    for name, size in REAL_SIZES.items():
        monkeypatch.setattr(limits, name, size)
    network, tensorrt.computes = engine_for(reasoner()).network, False
    context, first_page = network.new_context(0), network.buffer.engine_inputs(range(1))
    # The answer starts just before the end of a page, which takes the most shapes.
    for tokens in ([7] * 3500, [8] * 30, *[[9]] * 1000):
        context.extend(tokens)
    met = [(shapes["embeddings"][0], shapes["keys_0"][0]) for shapes in tensorrt.compiled]
    assert met == [(256, 1), (256, 2), (1, 2), (1, 3)]
    _, addresses, _ = tensorrt.calls[0]
    assert all(each == addresses for _, each, _ in tensorrt.calls)
    assert all(addresses[name] == page.data_ptr() for name, page in first_page.items())


@pytest.mark.parametrize(
    ("module", "refuses"), [(RTX, ()), (CLASSIC, ()), (CLASSIC, ("capture",))], ids=str
)
def test_on_a_device_a_token_is_one_launch_on_a_stream_of_its_own(
    engine_for, reasoner, tensorrt, module, refuses
):
    asked = job(max_tokens=60)  # Long enough to turn a page.
    expected, counts = Stock(reasoner()).tokens(asked), []
    with shadow_device() as tensorrt.device:
        device = tensorrt.device
        tensorrt.refuses.update(refuses)
        engine = engine_for(reasoner(), device="cuda", module=module)
        tensorrt.before_a_run = lambda: counts.append(device.counts.copy())
        assert reply(engine, asked).draft.tokens == expected
        assert torch.cuda.current_stream().cuda_stream not in {call[2] for call in tensorrt.calls}
    assert len({shapes["keys_0"] for shapes, _, _ in tensorrt.calls[-55:]}) == 2
    a_token = counts[-1] - counts[-2]
    assert (a_token["operations"] <= 20, a_token["read_backs"]) == (True, 1), a_token
    assert a_token["replays"] == (module == CLASSIC and not refuses)
    # TensorRT-RTX is asked to capture the decoder itself.
    strategies = [config.cuda_graph_strategy for config in tensorrt.configs]
    assert strategies == ([0, 1] if module == RTX else [])


def test_kernels_are_compiled_once_and_a_bad_cache_costs_only_time(
    engine_for, reasoner, tensorrt, tmp_path
):
    def compiled_after_a_restart(size):
        tensorrt.compiled.clear()
        reply(engine_for(reasoner()), job(noise_clip(size=size), max_tokens=3))
        return len(tensorrt.compiled)

    first = compiled_after_a_restart((64, 96))
    assert (first > 0, compiled_after_a_restart((64, 64))) == (True, 0)
    (tmp_path / f"decoder{RUNTIME_CACHE}").write_bytes(b"damaged")
    (tmp_path / f"vision{RUNTIME_CACHE}").unlink()
    (tmp_path / f"vision{RUNTIME_CACHE}").mkdir()  # It can be neither read nor written.
    assert [compiled_after_a_restart((64, 96)) for _ in range(2)] == [first, 1]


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
    buffer, spans, kept = KvBuffer(8, 125, (1, 2, 1, 1)), {}, {}
    for stamp, (name, change) in enumerate(changes):
        if name not in spans:
            spans[name], kept[name] = buffer.open(), []
        change = min(change, 1000 - sum(map(len, kept.values())))
        if change > 0:
            added = torch.arange(change) + 1000.0 * stamp
            buffer.append(spans[name], torch.stack([added, -added], 1).view(-1, 1, 2, 1, 1))
            kept[name] += added.tolist()
        elif change:
            del kept[name][change:]
        spans[name].length = len(kept[name])
        for other, span in spans.items():
            pages = buffer.pages_of(span)
            start = span.start - 125 * pages.start
            keys, values = (each.flatten() for each in buffer.engine_inputs(pages).values())
            assert len(keys) > 0
            assert keys[start : start + span.length].tolist() == kept[other]
            assert (-values[start : start + span.length]).tolist() == kept[other]
        if not kept[name]:
            buffer.close(spans.pop(name))
