"""Reasoners on a device that obeys CUDA's rules, and those of its graphs."""

import threading
from collections import Counter
from dataclasses import replace

import pytest
import torch
from transformers import AttentionInterface

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.checks import decode
from cosmos_demo.backends.agreement import compare, trace
from cosmos_demo.backends.torch import token_graphs
from cosmos_demo.backends.torch.backend import load_in_torch
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Answer, Note, Thought
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Footprint, Plan
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.run import RunContext
from tests.support.asking import THOUGHT, answer, events_of, job, noise_clip
from tests.support.machines import cpu, gpu
from tests.support.shadow_device import shadow_device
from tests.support.stock import Stock

pytestmark = pytest.mark.slow
T4 = gpu(15, (7, 5))


@pytest.fixture
def device():
    with shadow_device("cuda") as played:
        yield played


def load(folder, arithmetic="fp32", packing="", hardware=None, context=None):
    """FP32, which no GPU gets by default, is exact enough to compare tokens."""
    plan = Plan("torch", arithmetic, True, "", Footprint(0, 0, 0), packing=packing)
    request = LoadRequest(folder, replace(plan, context_tokens=context), hardware or gpu(24))
    return load_in_torch(Manager(detect=cpu).reasoner(str(folder)), request)


def events_from(loaded, asked):
    events = []
    loaded.run(asked, RunContext(events.append))
    return events


def done(loaded, asked):
    return events_from(loaded, asked)[-1]


def notes(events):
    return [event.text for event in events if isinstance(event, Note)]


def test_200_tokens_replay_one_graph_with_eagers_logits(reasoner):
    asked = job(think=False, max_tokens=200)
    eager = load(reasoner(spread=0.1), hardware=cpu())
    eager.network.end_tokens = frozenset()
    leader = trace(eager, [asked], None, id)
    with shadow_device("cuda") as device:
        graphed = trace(load(reasoner(spread=0.1)), [asked], leader, id)
    assert len(leader.logits) == 200
    assert device.counts["graphs"] == 1
    assert device.counts["replays"] >= 199
    torch.testing.assert_close(graphed.logits, leader.logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize("packing", ["", "fp8", "nvfp4"])
def test_a_token_is_one_replay_one_read_back_and_few_operations(reasoner, device, packing):
    loaded, counts = load(reasoner("qwen3_vl", "tick", "tick"), "bf16", packing), []

    def emit(event):
        if isinstance(event, Answer):
            counts.append(Counter(device.counts))

    loaded.run(replace(job(max_tokens=12), sampling=REASON2.direct_sampling), RunContext(emit))
    ten_tokens = counts[-1] - counts[1]
    assert (ten_tokens["replays"], ten_tokens["read_backs"], ten_tokens["uploads"]) == (10, 10, 10)
    assert ten_tokens["operations"] <= 20 * 10
    # It was captured while the model loaded.
    assert counts[0]["graphs"] == counts[-1]["graphs"] == 1


@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_clips_that_take_turns_in_a_full_buffer_get_stock_tokens(
    reasoner, monkeypatch, architecture
):
    monkeypatch.setattr(token_graphs, "BUCKET_TOKENS", 96)
    folder, clips = reasoner(architecture), [noise_clip(1), noise_clip(2, times=(0.0,))]
    clips.append(noise_clip(3, size=(160, 64)))
    first = [job(clip, think=False, max_tokens=8) for clip in clips]
    history = (Exchange("What moves?", "A ball."),)
    questions = [*first, *(replace(first[n], question="Why?", history=history) for n in (0, 2, 1))]
    stock = Stock(folder)
    expected = [stock.tokens(asked) for asked in questions]
    with shadow_device("cuda") as device:
        loaded = load(folder, context=750)
        replies = [done(loaded, asked) for asked in questions]
    assert [reply.draft.tokens for reply in replies] == expected
    assert [reply.cached_tokens > 0 for reply in replies] == [False] * 3 + [True] * 3
    assert device.counts["graphs"] > 1
    assert not loaded.network.graphs.failure


def test_a_reply_crosses_buckets_and_is_stopped_and_continued(reasoner, monkeypatch):
    monkeypatch.setattr(token_graphs, "BUCKET_TOKENS", 8)
    asked = replace(job(), sampling=REASON2.direct_sampling, seed=0)
    expected, stop = done(load(reasoner(), hardware=cpu()), asked), threading.Event()
    with shadow_device("cuda") as device:
        loaded, events = load(reasoner()), []

        def emit(event):
            events.append(event)
            if isinstance(event, Answer) and device.counts["replays"] > 6:
                stop.set()

        loaded.run(asked, RunContext(emit, stop))
        cut = events[-1]
        done(loaded, job(noise_clip(5), max_tokens=1))
        rest = done(loaded, replace(asked, resume=cut.draft, max_tokens=20 - cut.new_tokens))
    assert (cut.finish, rest.draft.tokens) == ("stopped", expected.draft.tokens)
    assert device.counts["graphs"] >= 4


@pytest.mark.parametrize(
    ("architecture", "arithmetic", "packing"),
    [
        ("cosmos3_omni", "bf16", ""),
        ("cosmos3_edge", "fp16", ""),
        ("qwen3_vl", "bf16", "fp8"),
        ("qwen3_vl", "fp16", "nvfp4"),
    ],
)
def test_16_bits_follow_the_cpu_with_no_grouped_heads_and_no_convolution(
    reasoner, architecture, arithmetic, packing
):
    folder, asked = reasoner(architecture, spread=0.1), [job(max_tokens=8)]
    leader = trace(load(folder, "fp32", packing, cpu()), asked, None, id)
    registered, kernels = dict(AttentionInterface()), set()

    def watch(name, result):
        if name == "scaled_dot_product_attention":
            kernels.add(torch.backends.cuda.cudnn_sdp_enabled())
        return result

    with shadow_device("cuda") as device:
        device.defect = watch
        loaded = load(folder, arithmetic, packing)
        found = trace(loaded, asked, leader, id)
    assert 0 < compare(leader, found).kl < (1e-4 if arithmetic == "fp16" else 5e-3)
    assert (loaded.network.graphs.failure, device.calls["conv3d"]) == ("", 0)
    assert (device.grouped_attentions, kernels) == (0, {False})
    assert torch.backends.cuda.cudnn_sdp_enabled()
    assert dict(AttentionInterface()) == registered


def reads_back(name, result, device):
    if name == "rms_norm":
        device.wait("item")
    return result


def attends_wrongly(name, result, device):
    return result[:1].expand_as(result) if name == "diagonal" else result


@pytest.mark.parametrize(
    ("defect", "reason"),
    [(reads_back, "not permitted when stream is capturing"), (attends_wrongly, "away from")],
)
def test_if_a_graph_fails_eager_answers_and_says_why_once(reasoner, defect, reason):
    asked = job(think=False, max_tokens=6)
    expected = Stock(reasoner()).tokens(asked)
    with shadow_device("cuda") as device:
        device.defect = lambda name, result: defect(name, result, device)
        loaded = load(reasoner())
        first, second = (events_from(loaded, asked) for _ in range(2))
        assert not torch.cuda.current_stream().cuda_stream
    assert first[-1].draft.tokens == second[-1].draft.tokens == expected
    assert [reason in note for note in notes(first + second)] == [True]


def test_running_out_of_memory_in_a_capture_does_not_give_graphs_up(reasoner, device, monkeypatch):
    monkeypatch.setattr(token_graphs, "BUCKET_TOKENS", 8)
    manager, folder = Manager("torch", lambda: gpu(24)), reasoner("qwen3_vl", "tick", "tick")
    answer(manager, folder, job(max_tokens=1))

    def exhaust(name, result):
        if device.capturing:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return result

    device.defect = exhaust
    with pytest.raises(UserError, match="ran out of memory"):
        answer(manager, folder, job(max_tokens=4))
    device.defect, before = lambda name, result: result, device.counts["replays"]
    events = events_of(manager, folder, job(max_tokens=4))
    assert (events[-1].answer, notes(events)) == ("tick" * 4, [])
    assert device.counts["replays"] >= before + 3


def test_on_zerogpu_nothing_computes_until_the_first_question(reasoner, device):
    loaded = load(reasoner("qwen3_vl", *THOUGHT), "bf16", hardware=replace(gpu(24), zerogpu=True))
    assert (device.counts["graphs"], device.calls["zeros"], device.calls["linear"]) == (0, 0, 0)
    assert (done(loaded, job()).answer, device.counts["graphs"]) == ("**Yes**␣go.", 1)


def overflowing(device, when=lambda: True):
    def defect(name, result):
        if name == "linear" and result.dtype == torch.float16 and when():
            return result.mul_(torch.inf)
        return result

    device.defect = defect


@pytest.mark.parametrize("precision", [None, "fp8"])
@pytest.mark.parametrize("while_loading", [True, False])
def test_an_overflow_in_fp16_steps_up_to_fp32(reasoner, device, while_loading, precision):
    manager, folder = Manager(None, lambda: T4, precision), reasoner("qwen3_vl", *THOUGHT)
    overflowing(device, lambda: while_loading or manager.loaded())
    events = events_of(manager, folder, job())
    assert (events[-1].answer, events[-1].precision) == ("**Yes**␣go.", precision or "fp32")
    assert [event.text for event in events if isinstance(event, Thought)] == THOUGHT[1:4]
    assert ["overflowed in FP16, so it computes in FP32" in n for n in notes(events)] == [True]
    assert [plan.arithmetic for plan in manager.loaded().values()] == ["fp32"]


def test_an_overflow_in_mid_reply_is_an_error_and_the_next_reply_is_in_fp32(
    reasoner, device, monkeypatch
):
    monkeypatch.setattr(token_graphs, "BUCKET_TOKENS", 8)
    manager, folder = Manager(detect=lambda: T4), reasoner("qwen3_vl", "tick", "tick")
    overflowing(device, lambda: device.counts["replays"] > 5)
    with pytest.raises(UserError, match=r"overflowed in FP16 during this reply\. Ask again"):
        answer(manager, folder, job())
    assert answer(manager, folder, job(max_tokens=2)).precision == "fp32"


def test_fp16_that_was_asked_for_is_not_swapped(reasoner, device):
    manager, folder = Manager(None, lambda: T4, "fp16"), reasoner("qwen3_vl", *THOUGHT)
    overflowing(device, manager.loaded)
    with pytest.raises(UserError, match="not numbers"):
        answer(manager, folder, job())
    # Its buffer held NaN, so it was unloaded.
    overflowing(device, lambda: False)
    assert manager.loaded() == {}
    assert answer(manager, folder, job()).precision == "fp16"


def test_the_gpu_commands_check_of_decoding_passes(device, tmp_path, monkeypatch):
    for name in ("reset_peak_memory_stats", "max_memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda: 0)
    verdicts = {each.measure: each.verdict for each in decode.run(Bench(gpu(24), True, tmp_path))}
    assert verdicts["CUDA graphs"] == verdicts["Logits: error against generate()"] == "passed"
    assert "failed" not in verdicts.values()
