"""Why torch cannot use an NVIDIA GPU that is there, and the command that repairs it."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosmos_demo.hardware import GpuTrouble

_OLDEST_USABLE_CUDA = 12
_FIRST_CAPABILITY_IN_CUDA_13 = (7, 5)


@dataclass(frozen=True)
class Driver:
    """What the system says about its GPU, whatever torch says."""

    gpu_name: str = "NVIDIA GPU"
    cuda: tuple[int, int] | None = None
    capability: tuple[int, int] | None = None
    # The driver's library is installed, but its kernel module is another version.
    mismatched: bool = False
    jetson: bool = False
    windows: bool = False


@dataclass(frozen=True)
class TorchBuild:
    version: str
    cuda: str | None
    failure: str = ""


def is_jetson(root: Path = Path("/")) -> bool:
    with suppress(OSError):
        # A container has the device tree, but not always the release file.
        if b"jetson" in (root / "proc/device-tree/model").read_bytes().lower():
            return True
    return (root / "etc/nv_tegra_release").exists()


def read_driver() -> Driver | None:
    """None where there is no NVIDIA GPU, or the user has hidden it."""
    import pynvml

    def ask(query: Callable[..., Any], *arguments: Any) -> Any:
        """On unified memory, NVML answers "not supported" to much."""
        with suppress(pynvml.NVMLError):
            return query(*arguments)
        return None

    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return None
    if is_jetson():
        return Driver("Jetson's GPU", jetson=True)
    try:
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByIndex(0)
        version = ask(pynvml.nvmlSystemGetCudaDriverVersion)
        return Driver(
            ask(pynvml.nvmlDeviceGetName, handle) or Driver.gpu_name,
            version and (version // 1000, version % 1000 // 10),
            ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle),
            windows=sys.platform == "win32",
        )
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
            return Driver(mismatched=True)
        return None
    finally:
        ask(pynvml.nvmlShutdown)


def diagnose(driver: Driver | None, torch: TorchBuild) -> GpuTrouble | None:
    if driver is None:
        return None
    gpu = driver.gpu_name
    if driver.mismatched:
        problem = "The NVIDIA driver was updated, and the old one is still loaded."
        return GpuTrouble(problem, "Restart the machine:", "sudo reboot")
    if driver.jetson:
        return GpuTrouble(
            f"torch {torch.version} cannot use the {gpu}.",
            "Install NVIDIA's torch for your JetPack, then set the app up on top of it:",
            "python3 -m venv --clear --system-site-packages .venv && make run",
        )
    if driver.cuda and driver.cuda[0] < _OLDEST_USABLE_CUDA:
        problem = f"The {gpu}'s driver is too old: it supports only CUDA {_dotted(driver.cuda)}."
        if driver.windows:
            command = "start https://www.nvidia.com/drivers"
            return GpuTrouble(problem, "Install the current driver:", command)
        return GpuTrouble(
            problem, "Update it and restart. On Ubuntu:", "sudo ubuntu-drivers install"
        )
    if torch.cuda is None:
        problem = f"torch {torch.version} is a CPU-only build, so it cannot use the {gpu}."
    elif driver.cuda and driver.cuda[0] < int(torch.cuda.split(".")[0]):
        problem = (
            f"torch needs CUDA {torch.cuda}, and the {gpu}'s driver supports only "
            f"CUDA {_dotted(driver.cuda)}."
        )
    elif "no kernel image" in torch.failure:
        problem = f"torch {torch.version} has no kernels for the {gpu}."
    else:
        cause = torch.failure.partition("\n")[0] or "CUDA reports no device"
        return GpuTrouble(
            f"torch could not start the {gpu} ({cause}).",
            "Check CUDA_VISIBLE_DEVICES, see what else is using the GPU, and restart the app:",
            "nvidia-smi",
        )
    remedy = "Install the build that suits it, and restart the app:"
    return GpuTrouble(problem, remedy, _reinstall_command(driver))


def torch_backend(driver: Driver) -> str | None:
    """uv's name for the torch that suits it. None on a Jetson, or until the driver is mended."""
    if driver.jetson or driver.mismatched or (driver.cuda and driver.cuda[0] < _OLDEST_USABLE_CUDA):
        return None
    # uv goes by the driver alone, and the newer builds have dropped the older cards.
    old_card = driver.capability is not None and driver.capability < _FIRST_CAPABILITY_IN_CUDA_13
    return "cu126" if old_card else "auto"


def _reinstall_command(driver: Driver) -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return (
        f"{python} -m pip install uv && {python} -m uv pip install --reinstall torch torchvision "
        f"--torch-backend={torch_backend(driver)}"
    )


def _dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"
