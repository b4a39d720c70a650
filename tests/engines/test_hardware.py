from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest
import torch

from cosmos_demo.engines.detect import detect_hardware, read_ram
from cosmos_demo.engines.gpu_diagnosis import Driver, TorchBuild, diagnose, is_jetson, read_driver
from cosmos_demo.engines.install import install_for
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.hardware import Memory

CUDA_13, CPU_ONLY = TorchBuild("2.14.1", "13.0"), TorchBuild("2.14.1+cpu", None)


@pytest.mark.parametrize(
    ("driver", "build", "problem", "command"),
    [
        (Driver("RTX 4090", (13, 0), (8, 9)), CPU_ONLY, "CPU-only", "--torch-backend=auto"),
        (Driver("A10G", (12, 4), (8, 6)), CUDA_13, "only CUDA 12.4", "--torch-backend=auto"),
        (Driver("T4", (11, 4), (7, 5)), CUDA_13, "too old", "ubuntu-drivers install"),
        (Driver("T4", (11, 4), (7, 5), windows=True), CPU_ONLY, "too old", "nvidia.com/drivers"),
        (
            Driver("GTX 1080", (13, 0), (6, 1)),
            TorchBuild("2.14.1", "13.0", "CUDA error: no kernel image is available"),
            "no kernels for the GTX 1080",
            "--torch-backend=cu126",
        ),
        (Driver(mismatched=True), CUDA_13, "old one is still loaded", "reboot"),
        (Driver(jetson=True), CPU_ONLY, "cannot use", "--system-site-packages"),
        (Driver("L4", (13, 0)), TorchBuild("2.14.1", "13.0", "busy\nmore"), "(busy)", "nvidia-smi"),
    ],
)
def test_each_unusable_gpu_gets_its_cause_and_repair(driver, build, problem, command):
    trouble = diagnose(driver, build)
    assert problem in trouble.problem
    assert command in trouble.command


def test_a_gpu_hidden_on_purpose_is_no_trouble(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert diagnose(read_driver(), CUDA_13) is None


def test_a_containers_limit_counts_and_its_page_cache_does_not(tmp_path):
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "memory.stat").write_text("anon 300\nfile 600\n")
    assert read_ram(tmp_path) == Memory(total=1000, free=700)
    (tmp_path / "memory.max").write_text("max\n")
    assert read_ram(tmp_path).total > 10**9


@pytest.fixture
def cuda(monkeypatch):
    """What torch says of a GPU with 8 GB, of which CUDA calls 1 GB free."""
    gpu = SimpleNamespace(name="Orin", major=8, minor=7, total_memory=8 * 10**9, is_integrated=0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: gpu)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (10**9, gpu.total_memory))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 300)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: 200)
    monkeypatch.setattr("cosmos_demo.engines.detect._try_a_kernel", lambda: None)
    return gpu


def test_unified_memory_is_budgeted_from_what_the_system_has_available(cuda):
    assert detect_hardware().memory == Memory(8 * 10**9, 10**9 + 100)
    cuda.is_integrated = 1
    hardware = detect_hardware()
    assert hardware.memory == Memory(hardware.ram.total, hardware.ram.free + 100)


def test_a_gpu_that_others_have_filled_is_still_the_gpu(cuda, monkeypatch):
    def full():
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch.cuda, "mem_get_info", full)
    assert detect_hardware().gpu.memory == Memory(8 * 10**9, 100)


def test_zerogpu_is_budgeted_by_its_share_and_has_no_tensorrt(cuda, monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    hardware = detect_hardware()
    assert (hardware.zerogpu, hardware.tensorrt, hardware.memory.free) == (True, None, 42 * 2**30)


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("etc/nv_tegra_release", "# R38 (release), REVISION: 4.0", True),
        ("proc/device-tree/model", "NVIDIA Jetson Orin Nano\0", True),
        ("proc/device-tree/model", "Raspberry Pi 5\0", False),
    ],
)
def test_a_jetson_is_known_by_either_file(tmp_path, file, content, expected):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(content)
    assert is_jetson(tmp_path) == expected


def test_nvml_answering_not_supported_still_gives_a_driver(monkeypatch):
    def unsupported(*arguments):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: "handle")
    monkeypatch.setattr(pynvml, "nvmlSystemGetCudaDriverVersion", lambda: 13020)
    for query in ("nvmlDeviceGetName", "nvmlDeviceGetCudaComputeCapability", "nvmlShutdown"):
        monkeypatch.setattr(pynvml, query, unsupported)
    assert (read_driver().cuda, read_driver().capability) == ((13, 2), None)


@pytest.mark.parametrize(
    ("machine", "package"),
    [
        ("rtx-3060", "tensorrt-rtx-cu13"),
        ("h100", "tensorrt-cu13"),
        ("thor", None),
        ("cpu", None),
        ("macbook", None),
    ],
)
def test_setup_installs_the_tensorrt_that_suits_the_gpu(monkeypatch, machine, package):
    commands = []
    monkeypatch.setattr("subprocess.call", commands.append)
    install_for(MACHINES[machine])
    install_for(replace(MACHINES[machine], tensorrt=None))
    assert [command[-1].partition(">")[0] for command in commands] == [package] * bool(package)


def test_a_gpu_that_cannot_run_a_kernel_leaves_the_cpu_and_says_why(cuda, monkeypatch):
    def no_kernel():
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr("cosmos_demo.engines.detect._try_a_kernel", no_kernel)
    monkeypatch.setattr("cosmos_demo.engines.detect.read_driver", lambda: Driver("GTX 1080"))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    hardware = detect_hardware()
    assert (hardware.device, hardware.memory) == ("cpu", hardware.ram)
    assert "no kernels for the GTX 1080. Models run on the CPU" in str(hardware.trouble)


@pytest.mark.gpu
def test_the_gpu_is_found_by_torch_and_by_the_driver():
    assert detect_hardware().gpu.capability == torch.cuda.get_device_capability()
    assert read_driver() is not None
