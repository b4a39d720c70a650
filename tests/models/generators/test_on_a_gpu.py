"""The generator and the guard on a shadow GPU, which refuses to mix its tensors with the CPU's."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.models.generators.guidance import GuidanceBatch
from cosmos_demo.models.generators.loaded import load_generator
from cosmos_demo.models.generators.towers import Rotation
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.quant.kernels.choose import kernel_for
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.report import recipe_line
from tests.support.fp4_tensor_cores import fp4_tensor_cores
from tests.support.generating import HEADS, action_job, frames_of, job, make, transfer_job
from tests.support.machines import GB, cpu, gpu
from tests.support.shadow_device import shadow_device
from tests.support.tiny_guards import build_classifier

pytestmark = pytest.mark.slow
# Triton has no kernels for it, so nothing is launched.
NO_TRITON = (8, 8)


@pytest.fixture
def device():
    kernel_for.cache_clear()
    with shadow_device(capability=NO_TRITON) as device:
        yield device
    kernel_for.cache_clear()


def workflow_on(hardware, guardrail=False):
    return GenerateWorkflow(Manager(detect=lambda: hardware), guardrail=guardrail)


def load(folder, free=GB, **placement):
    manager = Manager(detect=lambda: gpu(24))
    model = manager.generator(str(folder))
    plan = replace(manager.plan(model), **placement)
    return load_generator(model, LoadRequest(folder, plan, gpu(24), lambda wanted: free))


def frames_from(engine, asked):
    events = []
    engine.run(asked, RunContext(events.append))
    return events[-1].frames


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("options", "placement", "asked"),
    [
        ({"packed": True}, {"offloaded": True, "unpacked": False}, job("continue", True, steps=2)),
        ({"packed": True}, {"unpacked": True}, job("animate", steps=1)),
        ({"kind": "edge"}, {}, job(approximate=True)),
        ({"sound": True}, {}, job("video", steps=1, frames=5, sound=True)),
        (HEADS, {}, action_job("forward", 9, steps=1)),
        (HEADS, {}, action_job("inverse", steps=1)),
        (HEADS, {}, transfer_job(frames=6, steps=1, recipe_version=2)),
    ],
    ids=["packed", "unpacked", "edge", "sound", "forward", "inverse", "transfer"],
)
def test_the_gpu_gives_the_cpus_pixels(generator, device, small_canvas, options, placement, asked):
    on_gpu = frames_from(load(generator(**options), **placement), asked)
    assert device.calls["linear"] and device.calls["conv3d"]
    on_cpu = frames_of(Manager(detect=lambda: cpu(8, bf16=True)), generator(**options), asked)
    assert np.array_equal(on_gpu, on_cpu)


def test_guidance_is_batched_where_it_gains_and_fits(generator, device, steps, monkeypatch):
    engine, asked = load(generator(packed=True), unpacked=False), job(recipe_version=2, steps=4)

    def passes(asked):
        before = steps.count
        frames = frames_from(engine, asked)
        return (steps.count - before) // len(engine.pipeline.transformer.layers), frames

    frames_from(engine, job(steps=1))  # The prompts are read once.
    (in_turn, expected), (batched, found) = passes(job(steps=4)), passes(asked)
    assert (in_turn, batched) == (8, 5)
    assert difference(found, expected) < 0.1
    # Now one branch fits, and two do not.
    monkeypatch.setattr("cosmos_demo.models.generators.memory.layer_bytes", lambda *_: 0.6 * GB)
    assert passes(asked)[0] == 8
    engine.make_room = lambda wanted: 10 * GB
    monkeypatch.setattr("cosmos_demo.models.generators.loaded.MOST_BATCHED_TOKENS", 1)
    assert passes(asked)[0] == 8


def test_a_branch_with_other_latents_is_not_given_the_batchs_result():
    def tower(hidden, rotation, *prompts):
        return hidden * rotation.cos + torch.cat(prompts)

    batch, prompts = GuidanceBatch(tower), [torch.full((1, 1), value) for value in (10.0, 20.0)]
    rotations = [Rotation(torch.full((1, 1), value), torch.zeros(1, 1)) for value in (2.0, 3.0)]
    calls = [(0, 1), (1, 1), (0, 2), (1, 2), (0, 3), (1, 4), (1, 3)]
    found = [batch(torch.full((1, 1), float(x)), rotations[at], prompts[at]) for at, x in calls]
    assert [float(each) for each in found] == [12, 23, 14, 26, 16, 32, 29]


@pytest.mark.parametrize(("precision", "packed"), [("fp8", False), ("fp4", True)])
def test_tensor_cores_are_checked_named_and_used_for_one_generation(
    generator, device, precision, packed
):
    workflow, folder = workflow_on(gpu(11, (12, 0))), generator(packed=packed)
    with fp4_tensor_cores():
        usual, narrow, again = (
            make(workflow, folder, seed=1, tensor_cores=each) for each in (None, precision, None)
        )
    assert 0 < difference(narrow.frames, usual.frames) < 3
    assert np.array_equal(again.frames, usual.frames)
    assert narrow.record.as_dict()["tensor_cores"] == precision
    assert f"{precision.upper()} tensor cores" in recipe_line(narrow.record)
    assert f"{precision.upper()} tensor cores computed 14 of 14" in narrow.record.warnings[-1]


@pytest.mark.parametrize(
    ("hardware", "precision"), [(cpu(), "fp8"), (gpu(24, (8, 6)), "fp8"), (gpu(80, (9, 0)), "fp4")]
)
def test_tensor_cores_that_the_machine_lacks_are_refused_before_a_load(hardware, precision):
    workflow = workflow_on(hardware)
    with pytest.raises(UserError, match=f"has no {precision.upper()} tensor cores"):
        make(workflow, "pocket", tensor_cores=precision)
    assert not workflow.manager.loaded()


def test_tensor_cores_that_fail_or_are_wrong_are_refused_before_a_step(generator, device, steps):
    engine = load(generator())
    with pytest.raises(UserError, match=r"FP4 tensor cores do not work here \(\w+Error"):
        frames_from(engine, job(tensor_cores="fp4"))
    device.defect = lambda name, result: result.mul_(1.2) if name == "_scaled_mm" else result
    with pytest.raises(UserError, match="a product was off by 20%"):
        frames_from(engine, job(tensor_cores="fp8"))
    assert steps.count == 0


def test_the_guard_visits_the_gpu(generator, hub, tmp_path, monkeypatch, device):
    monkeypatch.setitem(sys.modules, "cosmos_guardrail", None)
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "classifier"))
    with pytest.raises(UserError, match="judged unsafe"):
        make(workflow_on(gpu(24), guardrail=True), generator(), "a bomb")
    assert device.calls["linear"]
