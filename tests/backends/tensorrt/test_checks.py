"""From `build` to an answer through the manager, with engines that run on onnxruntime."""

import gc
import json
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from onnx import TensorProto

from cosmos_demo.backends import agreement
from cosmos_demo.backends.base import BeyondLimits, BuildRequest
from cosmos_demo.backends.store import MANIFEST, RUNTIME_CACHE
from cosmos_demo.backends.tensorrt import check, limits
from cosmos_demo.backends.tensorrt.check import _at_full_size
from cosmos_demo.backends.tensorrt.reasoner import TensorRtNetwork
from cosmos_demo.backends.tensorrt.versions import TensorRtFailure
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Note
from cosmos_demo.settings import home
from tests.support import generating
from tests.support.asking import answer, events_of, job, noise_clip
from tests.support.onnx_tensorrt import gpu_on_the_cpu
from tests.support.shadow_device import shadow_device

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def clock(tensorrt, steps, monkeypatch):
    """The check's. A layer in PyTorch takes a second, and an engine's run takes `clock.a_run`."""
    clock = SimpleNamespace(a_run=0.1)
    clock.perf_counter = lambda: steps.count + clock.a_run * len(tensorrt.calls)
    for module in (agreement, check):
        monkeypatch.setattr(module, "time", clock)
    return clock


def on(capability=(8, 9), backend=None, **more):
    return Manager(backend, detect=lambda: gpu_on_the_cpu(capability, **more))


def build(manager, folder, **options):
    order = BuildRequest(manager.names.to_build(str(folder)), **options)
    return notes(manager.build(order, threading.Event()))


def notes(events):
    return "\n".join(event.text for event in events if isinstance(event, Note))


def served_by(manager, folder):
    done = answer(manager, folder, job(max_tokens=2))
    return f"{done.backend} {done.precision}"


def drop_deepstack(graph):
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] == "deepstack":
            dropped = node.output[0]
            adding = next(each for each in graph.node if dropped in each.input)
            adding.op_type = "Identity"
            adding.input.remove(dropped)


@pytest.mark.parametrize(
    ("architecture", "capability", "expected"),
    [
        ("qwen3_vl", (8, 9), "tensorrt fp8"),
        ("qwen3_vl", (7, 5), "tensorrt fp16"),
        ("cosmos3_edge", (8, 9), "tensorrt bf16"),
    ],
)
def test_pytorch_serves_until_an_honest_engine_is_built_and_then_it_does(
    reasoner, tensorrt, architecture, capability, expected
):
    manager, folder = on(capability), reasoner(architecture, spread=0.1)
    assert served_by(manager, folder).startswith("torch")
    assert "agreed with PyTorch" in build(manager, folder)
    assert served_by(manager, folder) == served_by(on(capability), folder) == expected
    assert "up to date" in build(manager, folder)
    assert sorted(tensorrt.built) == ["features", "logits"]


def test_the_check_times_a_clip_as_large_as_the_apps_default():
    clip = _at_full_size(noise_clip(), REASON2)
    assert len(clip.frames) == len(clip.times) == REASON2.frames
    pixels = sum(frame[..., 0].size for frame in clip.frames)
    assert pixels == pytest.approx(REASON2.total_pixels, rel=0.01)


def test_edge_is_fp8_when_asked(reasoner):
    folder = reasoner("cosmos3_edge", spread=0.1)
    build(on(), folder, precision="fp8")
    assert served_by(on(), folder) == "tensorrt fp8"


def test_dropped_deepstack_features_fail_at_every_precision_and_it_is_remembered(
    reasoner, tensorrt
):
    tensorrt.tamper, folder = drop_deepstack, reasoner(spread=0.1)
    for _ in range(2):
        with pytest.raises(UserError, match="stays on PyTorch"):
            build(on(), folder)
        assert len(tensorrt.built) == 4
    manager = on()
    statuses = manager.builds(manager.reasoner(str(folder)), manager.hardware())
    assert ["disagreed" in statuses[each].reason for each in ("fp8", "bf16")] == [True, True]
    assert served_by(manager, folder) == "torch bf16"
    assert {file.name for file in home().glob("engines/*/*")} == {MANIFEST}
    with pytest.raises(UserError, match=r"cannot run on tensorrt here. Its engine disagreed"):
        served_by(on(backend="tensorrt"), folder)
    tensorrt.tamper = id
    build(manager, folder, precision="bf16")
    assert served_by(manager, folder) == "tensorrt bf16"


def test_an_fp8_engine_that_cannot_be_built_steps_down_to_16_bits(reasoner, tensorrt):
    tensorrt.refuses.add("fp8")
    assert "FP8: TensorRT could not build the decoder engine: no FP8" in build(
        on(), reasoner(spread=0.1)
    )
    assert served_by(on(), reasoner(spread=0.1)) == "tensorrt bf16"


@pytest.mark.parametrize(
    ("fault", "reason", "backend"),
    [
        (lambda bindings, clock: None, "agreed with PyTorch", "tensorrt"),
        (lambda bindings, clock: setattr(clock, "a_run", 6), "only 0.", "torch"),
        (lambda bindings, clock: bindings.refuses.add("run"), "could not run its engine", "torch"),
    ],
    ids=["sound", "slower", "broken"],
)
def test_an_engine_built_elsewhere_is_checked_once_at_first_use(
    reasoner, tensorrt, clock, fault, reason, backend
):
    folder, elsewhere = reasoner(spread=0.1), gpu_on_the_cpu((8, 6))
    assert "has not been run" in build(on(), folder, assumed=elsewhere)
    fault(tensorrt, clock)
    first, second = (events_of(on((8, 6)), folder, job(max_tokens=2)) for _ in range(2))
    assert reason in notes(first)
    assert (first[-1].backend, second[-1].backend, notes(second)) == (backend, backend, "")


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize("fault", ["driver", "memory"])
def test_a_fault_that_may_pass_is_not_held_against_the_engine(reasoner, tensorrt, fault):
    folder = reasoner(spread=0.1)
    build(on(), folder, assumed=gpu_on_the_cpu((8, 6)))
    if fault == "driver":
        tensorrt.refuses.add("load")
    tensorrt.before_a_run = raising(torch.OutOfMemoryError("CUDA out of memory"))
    events = events_of(on((8, 6)), folder, job(max_tokens=2))
    assert ("set aside until" in notes(events), events[-1].backend) == (True, "torch")
    tensorrt.refuses, tensorrt.before_a_run = set(), lambda: None
    assert served_by(on((8, 6)), folder) == "tensorrt bf16"


def test_an_engine_that_faults_the_gpu_or_kills_the_app_is_not_tried_again(reasoner, tensorrt):
    folder, left_behind = reasoner(spread=0.1), []
    build(on(), folder, assumed=gpu_on_the_cpu((8, 6)))
    manifest = next(home().rglob(MANIFEST))

    def fault():
        left_behind.append(json.loads(manifest.read_text()))
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    tensorrt.before_a_run = fault
    with pytest.raises(UserError, match=r"made the GPU fail .* Restart the app"):
        served_by(on((8, 6)), folder)
    assert served_by(on((8, 6)), folder) == "torch bf16"

    left_behind[0]["trial"][1] -= 60  # As a process that is no longer running would have left it.
    manifest.write_text(json.dumps(left_behind[0]))
    with pytest.raises(UserError, match=r"ended abruptly.*--precision bf16"):
        served_by(on((8, 6), backend="tensorrt"), folder)


def networks_alive():
    gc.collect()
    return sum(type(thing) is TensorRtNetwork for thing in gc.get_objects())


@pytest.mark.parametrize("fault", [TensorRtFailure("It broke."), RuntimeError("CUDA error: bad")])
def test_an_engine_that_fails_in_use_is_freed_and_pytorch_serves(reasoner, tensorrt, fault):
    manager, folder = on((8, 6)), reasoner(spread=0.1)
    build(manager, folder)
    served_by(manager, folder)
    before = networks_alive()
    tensorrt.before_a_run = raising(fault)
    with pytest.raises(UserError, match="no longer used") as kept:
        served_by(manager, folder)
    assert (manager.loaded(), networks_alive()) == ({}, before - 1), kept
    assert served_by(manager, folder) == "torch bf16"


def test_a_stale_or_corrupt_engine_is_never_used_and_is_rebuilt(reasoner, tensorrt, tmp_path):
    folder = shutil.copytree(reasoner(spread=0.1), tmp_path / "fine-tune")
    build(on((8, 6)), folder)
    assert served_by(on((8, 6), version="1.8"), folder) == "torch bf16"
    assert served_by(on((8, 9)), folder) == "torch bf16"

    engine = next(home().rglob("decoder.engine"))
    assert engine.with_suffix(RUNTIME_CACHE).exists()
    engine.write_bytes(engine.read_bytes()[::-1])
    events = events_of(on((8, 6)), folder, job(max_tokens=2))
    assert ("is corrupt" in notes(events), events[-1].backend) == (True, "torch")
    build(on((8, 6)), folder)
    assert served_by(on((8, 6)), folder) == "tensorrt bf16"

    manifest = json.loads(engine.with_name(MANIFEST).read_text())
    manifest["key"]["exporter"] = 1  # As the first release wrote it.
    engine.with_name(MANIFEST).write_text(json.dumps(manifest))
    assert served_by(on((8, 6)), folder) == "torch bf16"
    assert "agreed with PyTorch" in build(on((8, 6)), folder)
    assert len(tensorrt.built) == 6

    (folder / "model.safetensors").touch()
    manager = on((8, 6))
    status = manager.builds(manager.reasoner(str(folder)), manager.hardware())["bf16"]
    assert status.reason == "The checkpoint has changed since its engine was built."
    assert served_by(manager, folder) == "torch bf16"


def test_a_request_beyond_the_engines_limits_runs_on_pytorch_with_the_reason(reasoner, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PICTURE_TOKENS", 48)
    manager, folder = on((8, 6)), reasoner(spread=0.1)
    build(manager, folder)
    large = job(noise_clip(times=(0.0,), size=(288, 288)), max_tokens=2)
    events = events_of(manager, folder, large)
    assert "takes 192 patches in a frame, and this has 324. So it runs on PyTorch" in notes(events)
    assert (events[-1].backend, served_by(manager, folder)) == ("torch", "tensorrt bf16")
    with pytest.raises(UserError, match="192 patches"):
        answer(on((8, 6), backend="tensorrt"), folder, large)


def swap_nibbles(graph):
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT4E2M1:
            codes = np.frombuffer(tensor.raw_data, np.uint8)
            tensor.raw_data = (codes << 4 | codes >> 4).tobytes()


@pytest.mark.parametrize("kind", ["nano", "edge"])
def test_the_denoisers_engine_gives_pytorchs_picture(generator, tensorrt, kind):
    manager, folder = on((12, 0)), generator(packed=True, kind=kind)
    asked = generating.job("animate", steps=2)
    expected = generating.frames_of(manager, folder, asked)
    assert "agreed with PyTorch (relative error" in build(manager, folder)
    # The check's picture and video, each with two prompts.
    assert len({shapes["latents"] for shapes in tensorrt.compiled}) == 2
    assert all(
        shapes["text"][2] == limits.bucket(shapes["text"][2]) for shapes in tensorrt.compiled
    )
    with shadow_device(capability=(12, 0)) as tensorrt.device:
        made = generating.events_of(on((12, 0), device="cuda"), folder, asked)[-1]
    assert (made.backend, made.precision) == ("tensorrt", "nvfp4")
    assert np.abs(made.frames.astype(int) - expected).mean() < 1.5


def test_swapped_nibbles_fail(generator, tensorrt):
    tensorrt.tamper, manager = swap_nibbles, on((12, 0))
    with pytest.raises(UserError, match="stays on PyTorch"):
        build(manager, generator(packed=True))
    [status] = manager.builds(
        manager.generator(str(generator(packed=True))), manager.hardware()
    ).values()
    assert "disagreed with PyTorch: relative error" in status.reason


def test_a_video_beyond_the_denoisers_limits_runs_on_pytorch():
    manager = on((12, 0))
    build(manager, "pocket")
    large = generating.job("video", width=256, height=256, frames=17, steps=1)
    events = generating.events_of(manager, "pocket", large)
    assert ("So it runs on PyTorch" in notes(events), events[-1].backend) == (True, "fake-quant")
    with pytest.raises(BeyondLimits, match="does not use FP8 tensor cores"):
        limits.check_recipe(manager.generator("pocket"), replace(large.recipe, tensor_cores="fp8"))
