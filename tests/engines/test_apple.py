"""Finding Apple's GPU, checking it, and stepping down."""

import json
import os
import subprocess
from functools import cache

import pytest
import torch

# Before any test pretends: as it loads, it notes for good whether this is a Mac.
import transformers.modeling_utils  # noqa: F401

from cosmos_demo.backends.torch.mps_check import results_so_far
from cosmos_demo.catalog.generators import GENERATORS
from cosmos_demo.catalog.reasoners import REASON2_2B, REASONERS
from cosmos_demo.cli import main
from cosmos_demo.engines import apple
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.planner import pick, plans_for
from cosmos_demo.hardware import Memory
from cosmos_demo.models.loaded import release_memory
from tests.support.machines import GB
from tests.support.shadow_device import shadow_device


@pytest.fixture
def mac(monkeypatch):
    """What torch says of a Mac with 16 GB, where it holds 3 GB and has 1 GB more cached."""
    facts = {"recommended": 11 * GB, "available": 4 * GB, "cached": GB, "macos": "15.3"}
    for name, value in {
        "torch.cuda.is_available": lambda: False,
        "torch.backends.mps.is_available": cache(lambda: True),
        "torch.backends.mps.get_name": lambda: "Apple M2",
        "torch.mps.recommended_max_memory": lambda: facts["recommended"],
        "torch.mps.current_allocated_memory": lambda: 3 * GB,
        "torch.mps.driver_allocated_memory": lambda: 3 * GB + facts["cached"],
        "torch.mps.empty_cache": lambda: facts.update(cached=0),
        "platform.mac_ver": lambda: (facts["macos"], ("", "", ""), "arm64"),
        "cosmos_demo.engines.detect.read_ram": lambda: Memory(16 * GB, facts["available"]),
    }.items():
        monkeypatch.setattr(name, value)
    apple._fault.cache_clear()
    return facts


@pytest.fixture
def gpu(mac, monkeypatch):
    """The check runs in this process, which is seconds quicker, and on the shadow device."""
    run = subprocess.run
    with shadow_device("mps") as device:

        def run_here(command, **options):
            if apple._CHECK not in command:
                return run(command, **options)
            device.checked.append(command[-1])
            return subprocess.CompletedProcess(command, 0, "\n".join(results_so_far(command[-1])))

        device.checked = []
        monkeypatch.setattr(subprocess, "run", run_here)
        yield device


def restart():
    apple._fault.cache_clear()
    return detect_hardware()


def spoil(operation, change, dtypes=(torch.bfloat16, torch.float16)):
    return lambda name, result: (
        change(result) if name == operation and result.dtype in dtypes else result
    )


def raising(error):
    def change(result):
        raise error

    return change


def test_a_sound_gpu_runs_bf16_within_what_metal_and_the_system_allow(mac, gpu):
    hardware = detect_hardware()
    assert (hardware.apple, hardware.device_name, hardware.trouble) == (True, "Apple M2", None)
    assert hardware.memory == Memory(16 * GB, 5 * GB)
    mac["available"] = 10 * GB
    assert detect_hardware().memory.free == 8 * GB
    assert pick(REASON2_2B, detect_hardware()).label == "torch BF16"


def test_unloading_gives_metals_cache_back(mac):
    release_memory()
    assert mac["cached"] == 0


def test_the_result_is_remembered_until_macos_or_torch_changes(mac, gpu, monkeypatch):
    gpu.defect = spoil("conv3d", torch.zeros_like)
    first = restart()
    gpu.defect = spoil("", None)
    assert (restart().trouble, gpu.checked) == (first.trouble, ["bf16", "fp16"])
    mac["macos"] = "26.0"
    assert restart().trouble is None
    monkeypatch.setattr(torch, "__version__", "9.0")
    assert (restart().apple, restart().apple, len(gpu.checked)) == (True, True, 4)


def test_wrong_bf16_steps_down_to_fp16_and_doctor_says_why(gpu, capsys):
    gpu.defect = spoil("linear", lambda result: result * 1.1, [torch.bfloat16])
    hardware = detect_hardware()
    plan = pick(REASON2_2B, hardware.with_free(10 * GB))
    assert (hardware.device, plan.label) == ("mps", "torch FP16")
    assert "did not pass its check in BF16" in plan.reason
    main(["doctor"])
    said = capsys.readouterr().out
    assert "a matrix product gave other numbers than the CPU. Models run in FP16 for now." in said


@pytest.mark.parametrize(
    ("operation", "change", "reason"),
    [
        ("scaled_dot_product_attention", lambda each: each * torch.nan, "attention over a prompt"),
        ("conv3d", raising(NotImplementedError("No Conv3D. Vote for it.")), "run (No Conv3D)."),
        ("interpolate", lambda each: each.flip(-1), "resizing of positions"),
        # As on a GPU that takes the smallest FP16 numbers for zero, and some more.
        ("view", lambda each: each * (each.abs() > 0.1), "an FP8 layer"),
    ],
)
def test_a_fault_in_both_precisions_steps_down_to_the_cpu(gpu, operation, change, reason):
    gpu.defect = spoil(operation, change)
    hardware = detect_hardware()
    assert hardware.device == "cpu"
    assert reason in hardware.trouble.problem
    assert "Models run on the CPU for now." in str(hardware.trouble)


def test_a_check_that_ran_out_of_memory_is_tried_again_at_the_next_start(gpu):
    gpu.defect = spoil("linear", raising(RuntimeError("MPS backend out of memory")))
    assert "out of memory" in restart().trouble.problem
    gpu.defect = spoil("", None)
    assert restart().apple


def test_a_result_that_cannot_be_stored_still_counts(gpu, tmp_path):
    (tmp_path / "home").write_text("a file, where the folder should be")
    assert (detect_hardware().apple, detect_hardware().apple, gpu.checked) == (True, True, ["bf16"])


def test_the_gpu_can_be_turned_off(gpu, monkeypatch):
    monkeypatch.setenv("COSMOS_DEMO_NO_MPS", "1")
    assert (detect_hardware().device, gpu.checked) == ("cpu", [])


CRASHING_DEVICE = """
import os, resource, sys, torch
from tests.support.shadow_device import ShadowDevice
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
device = ShadowDevice("mps").__enter__()
if sys.argv[1] == "bf16":
    device.defect = lambda name, result: os.abort() if name == "conv3d" else result
"""


@pytest.mark.slow
def test_a_gpu_that_crashes_takes_only_the_check_down(mac, tmp_path, monkeypatch, pytestconfig):
    (tmp_path / "sitecustomize.py").write_text(CRASHING_DEVICE)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{pytestconfig.rootpath}")
    hardware = detect_hardware()
    assert (hardware.apple, hardware.gpu.bf16_failed) == (True, True)
    assert hardware.trouble.problem.endswith("In BF16, a 3D convolution crashed.")


def test_a_macbook_gets_cosmos_and_hears_nothing_of_cuda(capsys):
    main(["doctor", "--assume", "macbook", "--json"])
    defaults = json.loads(capsys.readouterr().out)["defaults"]
    assert defaults == {"reasoner": REASON2_2B.id, "generator": "nvidia/Cosmos3-Edge (generator)"}
    main(["doctor", "--assume", "macbook"])
    said = capsys.readouterr().out
    assert "Apple silicon, 17.2 GB of unified memory" in said
    assert not any(words in said for words in ("capability", "not installed", "pip install"))
    for model in (*REASONERS.values(), *GENERATORS.values()):
        running = {plan.backend for plan in plans_for(model, MACHINES["macbook"]) if plan.runs}
        assert not running & {"tensorrt", "edge-llm"}
