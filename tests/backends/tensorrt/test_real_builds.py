"""Real engines, built by TensorRT-RTX with no GPU."""

import json
import shutil
import threading
from types import SimpleNamespace

import onnx
import pytest
import tensorrt_rtx
import torch
from safetensors.torch import load_file

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.store import MANIFEST
from cosmos_demo.backends.tensorrt.engine import TensorRtEngine
from cosmos_demo.backends.tensorrt.limits import PAGE_TOKENS, bucket, profile_for
from cosmos_demo.backends.tensorrt.plans import obstacle
from cosmos_demo.backends.tensorrt.runtime import compile_engine
from cosmos_demo.backends.tensorrt.versions import (
    RTX,
    RTX_TARGETS,
    TensorRtFailure,
    installed_runtime,
)
from cosmos_demo.catalog.generators import GENERATORS
from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, PIXELS_PER_TOKEN, REASONERS
from cosmos_demo.cli import main
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.recipe import latent_tokens
from cosmos_demo.settings import home
from tests.support import asking, generating, onnx_tensorrt
from tests.support.machines import cpu
from tests.support.tensorrt_kernels import readers_of_the_past


@pytest.fixture
def build(tmp_path, capsys):
    def run(model, machine, *options):
        out = tmp_path / "engine"
        status = main(
            ["build", "--model", str(model), "--assume", machine, "--out", str(out), *options]
        )
        printed = capsys.readouterr()
        if status:
            assert not out.exists()
            raise UserError(printed.err)
        return out, json.loads((out / MANIFEST).read_text())

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "machine", "precision"),
    [
        ("qwen3_vl", "rtx-5090", "fp8"),
        ("cosmos3_omni", "a10g", "bf16"),
        ("cosmos3_edge", "rtx-4090", "bf16"),
        ("cosmos3_edge", "t4", "fp16"),
    ],
)
def test_precision_follows_the_gpu_and_the_builder_accepts_it(
    build, reasoner, architecture, machine, precision
):
    out, manifest = build(reasoner(architecture), machine)
    assert manifest["key"]["precision"] == precision
    assert manifest["files"].keys() == {"vision.engine", "decoder.engine"}
    assert not list(out.glob(".*"))
    decoder = onnx.load(out / "decoder.onnx")
    quantizing = sum(node.op_type == "QuantizeLinear" for node in decoder.graph.node)
    assert quantizing == (3 * 7 if precision == "fp8" else 0)
    # Unfused, attention over the largest picture would take 16,384² scores for each head.
    assert 0 < manifest["reports"]["vision"]["activation_bytes"] < 16384**2
    if precision == "fp8":
        readers = readers_of_the_past(out / "decoder.onnx", (12, 0))
        assert readers == {"gemm": 2 * 3}, "Each layer's keys and values, and no copy of them."
        with pytest.raises(TensorRtFailure, match="fp8"):
            profile = profile_for(REASONERS["nvidia/Cosmos-Reason2-2B"])
            compile_engine(
                installed_runtime(RTX),
                (8, 6),
                out / "decoder.onnx",
                out / "no",
                profile,
                lambda _: True,
            )


@pytest.mark.slow
def test_the_denoisers_weights_stay_near_four_and_a_half_bits(build, generator, manager):
    folder = generator(packed=True, hidden_size=512, head_dim=128, num_hidden_layers=1)
    out, manifest = build(folder, "rtx-5090")
    weights = manager.generator(str(folder)).shape.tower_parameters
    assert 4.5 <= 8 * manifest["reports"]["denoiser"]["weight_bytes"] / weights < 4.7
    if not torch.cuda.is_available():
        with pytest.raises(TensorRtFailure, match="TensorRT could not"):
            TensorRtEngine(installed_runtime(RTX), out / "denoiser.engine")


@pytest.mark.slow
def test_a_checkpoint_with_only_bin_weights_builds(build, reasoner, tmp_path):
    folder = shutil.copytree(reasoner(), tmp_path / "old")
    torch.save(load_file(reasoner() / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert len(build(folder, "rtx-3060")[1]["files"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "stage", ["Calibrating FP8", "Exporting the decoder", "Building the decoder"]
)
def test_a_stopped_build_leaves_nothing(reasoner, manager, monkeypatch, stage):
    stop, seen, make = threading.Event(), [], Progress.__init__

    def watched(self, *parts, **named):
        make(self, *parts, **named)
        seen.append(self.stage)
        if self.stage.startswith(stage) and self.fraction:
            stop.set()

    monkeypatch.setattr(Progress, "__init__", watched)
    order = BuildRequest(manager.reasoner(str(reasoner())), assumed=MACHINES["rtx-4090"])
    with pytest.raises(Stopped):
        list(manager.build(order, stop))
    assert seen[-1].startswith(stage)
    assert not list((home() / "engines").iterdir())


@pytest.mark.parametrize(
    ("model", "machine", "options", "message"),
    [
        ("SmolVLM2-500M", "rtx-4090", [], "architecture, smolvlm, has no TensorRT export"),
        (
            "Cosmos3-Nano-NVFP4",
            "rtx-4090",
            [],
            "needs compute capability 10.0, and this GPU has 8.9",
        ),
        ("Cosmos3-Edge", "rtx-3060", ["--precision", "fp8"], "no FP8 engine .* Choose bf16"),
        ("Cosmos3-Edge", "h100", [], "needs classic TensorRT"),
        ("Cosmos3-Edge", "zerogpu", [], "ZeroGPU"),
        ("Cosmos3-Edge", "gtx-280", [], "no machine called 'gtx-280'"),
        ("Cosmos-Reason2-32B", "rtx-4090", [], "could not be used. It needs about"),
    ],
)
def test_what_cannot_be_built_is_named_before_any_download(
    build, hub, model, machine, options, message
):
    with pytest.raises(UserError, match=message):
        build(model, machine, *options)
    assert hub.requests == 0


@pytest.mark.parametrize(
    ("disk", "memory", "lack"), [(1e9, 64, "disk space"), (1e12, 6, "system memory")]
)
def test_disk_and_memory_are_checked_before_any_download(hub, monkeypatch, disk, memory, lack):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=disk))
    order = BuildRequest(REASONERS["nvidia/Cosmos3-Edge"], assumed=MACHINES["t4"])
    with pytest.raises(UserError, match=f"needs about .* of {lack}"):
        list(Manager(detect=lambda: cpu(memory)).build(order, threading.Event()))
    assert hub.requests == 0


def test_every_preset_fits_the_engines_limits():
    for model in GENERATORS.values():
        capabilities, most = model.capabilities, profile_for(model)["latents"][2]
        for preset in (*capabilities.image_presets.values(), *capabilities.video_presets.values()):
            sound = preset.frames / capabilities.fps * 25
            sizes = preset.tier.sizes.values()
            assert all(latent_tokens(size, preset.frames) + sound <= most for size in sizes)
    for model in REASONERS.values():
        family, profile = model.family, profile_for(model)
        assert family.max_side**2 / PIXELS_PER_TOKEN * PATCHES_PER_TOKEN <= profile["patches"][2]
        assert family.context_tokens == profile["pages"][2] * PAGE_TOKENS


def test_buckets_are_few_and_waste_less_than_a_third():
    buckets = [bucket(length) for length in range(1, 16385)]
    assert sorted(set(buckets))[:5] == [128, 192, 256, 384, 512]
    assert len(set(buckets)) == 15
    assert all(length <= size < max(129, 1.5 * length) for length, size in enumerate(buckets, 1))


def test_the_stand_in_bindings_have_nothing_that_the_real_ones_lack():
    """So the calls that only a GPU can make, which pass on the stand-in, exist."""
    names = ("Builder", "OnnxParser", "INetworkDefinition", "ICudaEngine", "IExecutionContext")
    names += ("IRuntimeConfig", "IRuntimeCache", "CudaGraphStrategy", "BuilderFlag")
    names += ("ExecutionContextAllocationStrategy",)
    names += ("DynamicShapesKernelSpecializationStrategy",)
    stand_ins = vars(onnx_tensorrt.Bindings) | vars(onnx_tensorrt)
    pairs = [(stand_ins[name], getattr(tensorrt_rtx, name)) for name in names]
    for stand_in, real in [*pairs, (onnx_tensorrt.RuntimeBinding, tensorrt_rtx.Runtime)]:
        assert {name for name in vars(stand_in) if name[0] != "_"} <= set(dir(real))
    context = tensorrt_rtx.IExecutionContext
    assert "name: str, shape: tuple) -> bool" in context.set_input_shape.__doc__
    assert "name: str, memory: " in context.set_tensor_address.__doc__
    assert "stream_handle: " in context.execute_async_v3.__doc__
    targets = {name for name in dir(tensorrt_rtx.ComputeCapability) if name.startswith("SM")}
    assert targets == {f"SM{major}{minor}" for major, minor in RTX_TARGETS}


def on_this_gpu(model):
    manager = Manager()
    model, hardware = manager.names.to_build(str(model)), manager.hardware()
    if reason := obstacle(model, hardware) or (not hardware.tensorrt and "needs TensorRT"):
        pytest.skip(reason)
    try:
        list(manager.build(BuildRequest(model), threading.Event()))
    except UserError:
        # So small a model may well be slower as an engine, but it must not be wrong.
        assert all(
            "ran at only" in each.reason for each in manager.builds(model, hardware).values()
        )
        pytest.skip("its engine agrees with PyTorch, but is slower")
    return manager


@pytest.mark.gpu
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_a_reasoners_engine_passes_its_check_and_answers_on_a_gpu(reasoner, architecture):
    folder = reasoner(architecture, spread=0.1)
    assert asking.answer(on_this_gpu(folder), folder, asking.job()).backend == "tensorrt"


@pytest.mark.gpu
def test_the_denoisers_engine_passes_its_check_and_generates_on_a_gpu():
    made = generating.events_of(on_this_gpu("pocket"), "pocket", generating.job("video"))[-1]
    assert made.backend == "tensorrt"
