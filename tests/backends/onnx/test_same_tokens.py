"""In FP32, the graphs on onnxruntime write what stock transformers writes."""

import threading
from dataclasses import replace

import pytest

from cosmos_demo.backends.onnx import reasoner as onnx_reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped
from cosmos_demo.events import Answer, Progress, Thought
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.run import RunContext
from tests.support.asking import answer, job, noise_clip
from tests.support.machines import laptop
from tests.support.stock import Stock
from tests.support.tiny_reasoners import ARCHITECTURES

pytestmark = [pytest.mark.usefixtures("short_onnx_check"), pytest.mark.slow]


@pytest.fixture
def manager(monkeypatch):
    """With a cache that has to grow, and a prompt that is read in pieces."""
    monkeypatch.setattr(onnx_reasoner, "CACHE_STEP", 32)
    monkeypatch.setattr(onnx_reasoner, "_TOKENS_AT_ONCE", 40)
    return Manager(detect=laptop, precision="fp32")


def loaded(manager, folder):
    manager.load(model := manager.reasoner(str(folder)), RunContext())
    with manager._pool.lease(model.key) as held:
        return held


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_tokens_equal_stock_for_clips_pictures_and_follow_ups(
    reasoner, manager, architecture
):
    folder = reasoner(architecture)
    stock, first = Stock(folder), job()
    follow_up = replace(first, question="Why?", history=(Exchange("What moves?", "A cart."),))
    picture = job(noise_clip(3, times=(0.0,), size=(96, 160)), think=False)
    for asked, cached in ((first, False), (picture, False), (follow_up, True), (first, True)):
        done = answer(manager, folder, asked)
        assert (done.backend, done.precision, done.device) == ("onnx", "fp32", "CPU")
        assert (done.draft.tokens, done.cached_tokens > 0) == (stock.tokens(asked), cached)


def test_a_stopped_reply_goes_on_to_the_same_tokens(reasoner, manager):
    model, stop, events = loaded(manager, reasoner()), threading.Event(), []
    whole = answer(manager, reasoner(), job())

    def stop_at_the_third_piece(event):
        events.append(event)
        if sum(isinstance(each, Answer | Thought) for each in events) == 3:
            stop.set()

    model.run(job(), RunContext(stop_at_the_third_piece, stop))
    part = events[-1]
    assert (part.finish, 0 < part.new_tokens < 20) == ("stopped", True)
    rest = job(max_tokens=20 - part.new_tokens, resume=part.draft)
    assert answer(manager, reasoner(), rest).draft.tokens == whole.draft.tokens


def test_encoding_reports_progress_and_can_be_stopped_at_any_step(reasoner, manager):
    model, events = loaded(manager, reasoner()), []
    model.run(job(), RunContext(events.append))
    fractions = [event.fraction for event in events if isinstance(event, Progress)]
    assert (fractions == sorted(fractions), len(set(fractions)) >= 4) == (True, True)
    for last in set(fractions) - {fractions[-1]}:
        model.drop_caches()
        stop = threading.Event()
        with pytest.raises(Stopped):
            model.run(
                job(), RunContext(lambda e, s=stop, f=last: e.fraction == f and s.set(), stop)
            )
    assert answer(manager, reasoner(), job()).draft.tokens == events[-1].draft.tokens


def test_the_cache_is_written_in_place(reasoner, manager):
    model = loaded(manager, reasoner())
    context = model.network.new_context(0)
    context.extend([5, 6, 7])
    keys = context.cache["keys_1"]
    before = keys.clone()
    context.extend([8])
    assert context.cache["keys_1"] is keys
    assert (keys != before).any(dim=(0, 1, 3)).nonzero().flatten().tolist() == [3]
