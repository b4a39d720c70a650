import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from cosmos_demo.backends.base import Unusable
from cosmos_demo.backends.registry import BACKENDS
from cosmos_demo.backends.torch.backend import TorchBackend
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import pick
from cosmos_demo.engines.pool import Pool
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Answer, Note, Progress
from cosmos_demo.models.reasoners.job import PrefillJob
from cosmos_demo.models.reasoners.loaded import LoadedReasoner
from tests.support.asking import answer, events_of, job, noise_clip
from tests.support.machines import GB, cpu, gpu
from tests.support.onnx_tensorrt import gpu_on_the_cpu

ENDLESS = ("qwen3_vl", "tick", "tick")


def footprint(folder):
    return pick(Manager(detect=cpu).reasoner(str(folder)), cpu()).footprint


def engines_alive():
    gc.collect()
    return sum(type(thing) is LoadedReasoner for thing in gc.get_objects())


def hold_next_layer(steps):
    """Gives an event that is set when a model reaches a layer, and one that lets it go on."""
    reached, released = threading.Event(), threading.Event()
    steps.before = lambda: (reached.set(), released.wait(30))
    return reached, released


@pytest.mark.slow
def test_the_model_used_longest_ago_is_evicted_and_freed(reasoner):
    first, second, third = (reasoner("qwen3_vl", word) for word in ("One", "Two", "Three"))
    each = footprint(first)
    manager = Manager(detect=lambda: cpu((2.5 * each.resident + each.working) / GB))
    before = engines_alive()
    answers = [answer(manager, folder, job()).answer for folder in (first, second, first, third)]
    assert answers == ["One", "Two", "One", "Three"]
    assert list(manager.loaded()) == [str(first), str(third)]
    assert engines_alive() <= before + 2
    assert answer(manager, second, job()).answer == "Two"


def test_a_refusal_evicts_nothing(reasoner, manager):
    answer(manager, reasoner(), job())
    with pytest.raises(UserError, match="cannot run here"):
        answer(manager, "Cosmos-Reason2-32B", job())
    assert list(manager.loaded()) == [str(reasoner())]


def test_a_leased_model_is_never_evicted(reasoner, manager):
    pool, plan = Pool(), manager.plan(manager.reasoner(str(reasoner())))
    room_for_one = plan.footprint.total
    pool.load("first", plan, room_for_one, object)
    with pool.lease("first"), pytest.raises(UserError, match="models in use"):
        pool.load("second", plan, room_for_one, object)
    pool.load("second", plan, room_for_one, object)
    assert list(pool.loaded()) == ["second"]


def test_closing_the_generator_ends_the_computation(reasoner, manager, steps):
    model = manager.reasoner(str(reasoner(*ENDLESS)))
    events = manager.run(model, job(max_tokens=4000))
    next(event for event in events if isinstance(event, Answer))
    events.close()
    at_closing = steps.count
    list(manager.run(model, job(max_tokens=1)))  # It runs only once the first has ended.
    assert steps.count - at_closing <= 2 * 3


@pytest.mark.slow
def test_requests_take_turns_and_a_waiting_one_can_be_stopped(reasoner, manager, steps):
    model, stop = manager.reasoner(str(reasoner(*ENDLESS))), threading.Event()
    reached, released = hold_next_layer(steps)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(list, manager.run(model, job(max_tokens=3)))
        reached.wait(30)
        waiting = manager.run(model, job(noise_clip(5)), stop)
        assert next(waiting) == Progress("Waiting", detail="1 request ahead")
        stop.set()
        with pytest.raises(Stopped):
            list(waiting)
        assert steps.count == 1
        released.set()
        assert first.result()[-1].answer == "tick" * 3


@pytest.mark.slow
def test_side_by_side_users_get_what_they_would_alone(reasoner, manager):
    jobs = [job(noise_clip(seed)) for seed in range(6)]
    folder = reasoner()
    alone = [answer(manager, folder, asked).draft.tokens for asked in jobs]
    shared = Manager(detect=cpu)
    shared.reasoner(str(folder))
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda j: answer(shared, folder, j).draft.tokens, jobs)) == alone


def test_prefill_encodes_ahead_only_on_a_loaded_model(reasoner, manager, steps):
    model, ahead = manager.reasoner(str(reasoner())), PrefillJob(noise_clip(), think=True)
    manager.prefill(model, ahead, threading.Event())
    assert (manager.loaded(), steps.count) == ({}, 0)
    manager.preload(model, threading.Event())
    manager.prefill(model, ahead, threading.Event())
    assert answer(manager, reasoner(), job(think=False)).cached_tokens > 0


@pytest.mark.slow
@pytest.mark.parametrize("same_clip", [True, False])
def test_a_question_joins_its_own_prefill_and_cancels_any_other(
    reasoner, manager, steps, same_clip
):
    model, stop = manager.reasoner(str(reasoner())), threading.Event()
    manager.preload(model, stop)
    reached, released = hold_next_layer(steps)
    with ThreadPoolExecutor() as threads:
        threads.submit(manager.prefill, model, PrefillJob(noise_clip(), think=True), stop)
        reached.wait(30)
        events = manager.run(model, job(noise_clip(0 if same_clip else 1)))
        shown = next(events)
        released.set()
        done = list(events)[-1]
    assert shown.stage == ("Watching 4 frames" if same_clip else "Waiting")
    assert (done.cached_tokens > 0, stop.is_set()) == (same_clip, not same_clip)


@pytest.mark.slow
def test_prefill_is_skipped_while_somebody_is_being_answered(reasoner, manager, steps):
    model = manager.reasoner(str(reasoner()))
    reached, released = hold_next_layer(steps)
    with ThreadPoolExecutor() as threads:
        threads.submit(list, manager.run(model, job()))
        reached.wait(30)
        manager.prefill(model, PrefillJob(noise_clip(7), think=True), threading.Event())
        released.set()
    assert answer(manager, reasoner(), job(noise_clip(7))).cached_tokens == 0


@pytest.mark.slow
def test_after_running_out_of_memory_it_says_what_to_lower_and_serves_on(reasoner, manager, steps):
    expected = answer(manager, reasoner(), job()).answer
    steps.before = lambda: torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(UserError, match=r"ran out of memory.*number of frames"):
        events_of(manager, reasoner(), job())
    steps.before = lambda: None
    again = answer(manager, reasoner(), job())
    assert (again.answer, again.cached_tokens) == (expected, 0)


def test_a_stand_in_for_lack_of_memory_gives_way_when_memory_comes_free(hub):
    free = [3]
    manager = Manager(detect=lambda: gpu(free[0]))
    assert (manager.reasoner().family.stand_in, manager.generator().miniature) == (True, True)
    for free[0] in (24, 3):
        assert (manager.reasoner().name, manager.generator().name) == (
            "Cosmos3-Edge",
            "Cosmos3-Nano-NVFP4",
        )


def test_idle_models_make_room_for_a_large_request_only_if_that_is_enough(reasoner, manager):
    pool, plan = Pool(), manager.plan(manager.reasoner(str(reasoner())))
    for name in ("old", "new"):
        pool.load(name, plan, 100 * GB, lambda: SimpleNamespace(held_bytes=lambda: 10))

    def free():
        return 25 - pool.held_bytes()

    assert (pool.make_room(30, free), list(pool.loaded())) == (5, ["old", "new"])
    assert (pool.make_room(12, free), list(pool.loaded())) == (15, ["new"])


class NeverLoads(TorchBackend):
    """Its plans take no notice of its failures, and it stores none of them."""

    name, loads = "broken", 0

    def plans(self, model, hardware, builds):
        return [replace(plan, backend=self.name) for plan in super().plans(model, hardware, builds)]

    def load(self, model, load):
        self.loads += 1
        assert self.loads < 10
        raise Unusable("It broke.")


@pytest.mark.slow
def test_each_failing_plan_is_tried_once_and_then_the_next(reasoner, request):
    BACKENDS.insert(0, broken := NeverLoads())
    request.addfinalizer(lambda: BACKENDS.remove(broken))
    events = events_of(Manager(detect=gpu_on_the_cpu), reasoner(), job())
    assert (broken.loads, events[-1].backend) == (1, "torch")
    assert Note("broken BF16: It broke.") in events
    with pytest.raises(UserError, match=r"cannot run on broken here\. It broke"):
        events_of(Manager("broken", detect=cpu), reasoner(), job())


def test_every_request_computes_on_one_thread(reasoner, manager, steps):
    threads = set()
    steps.before = lambda: threads.add(threading.current_thread())
    for seed in range(2):
        answer(manager, reasoner(), job(noise_clip(seed), max_tokens=2))
    assert len(threads) == 1
