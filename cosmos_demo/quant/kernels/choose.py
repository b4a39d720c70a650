"""Pick the kernel for a device, and say why."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from cosmos_demo.quant.kernels import plain, table
from cosmos_demo.quant.kernels.probe import every_case, same_bits
from cosmos_demo.quant.weight import PackedWeight

Dequantize = Callable[[PackedWeight, torch.dtype], Tensor]

# Triton can abort the process on a GPU that it does not know, as it does on 8.8, so the kernel is
# tried only on those for which the tests compile it.
TRITON_CAPABILITIES = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)

_TUNED_DTYPES = (torch.bfloat16, torch.float16, torch.float32)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Kernel:
    name: str  # "table", "triton" or "plain".
    reason: str
    dequantize: Dequantize


@cache
def kernel_for(device: torch.device | str, dtype: torch.dtype = torch.bfloat16) -> Kernel:
    """The first call for a GPU compiles the Triton kernel and tries it there."""
    device = torch.device(device)
    if dtype not in _TUNED_DTYPES:
        return _plain(f"No kernel is tuned for {dtype}.")
    if device.type == "cpu":
        return Kernel("table", "A table of finished weights is fastest on a CPU.", table.dequantize)
    if device.type != "cuda":
        return _plain(f"No kernel is tuned for {device.type} devices.")
    if find_spec("triton") is None:
        return _plain("Triton is not installed.")
    major, minor = torch.cuda.get_device_capability(device)
    if torch.version.hip or major * 10 + minor not in TRITON_CAPABILITIES:
        return _plain(f"The Triton kernel is not built for compute capability {major}.{minor}.")
    return on_trial(launch_triton, device, dtype)


def on_trial(candidate: Dequantize, device: torch.device, dtype: torch.dtype) -> Kernel:
    """The Triton `candidate` if it gives the right bits on `device`, else the plain kernel."""
    expected = plain.dequantize(every_case(), dtype)
    try:
        found = candidate(every_case(device), dtype).cpu()
    except torch.OutOfMemoryError:
        raise  # Says nothing about the kernel, so it must not be remembered against it.
    except Exception as error:  # A missing C compiler, an old driver: each raises its own kind.
        return _fall_back(f"The Triton kernel does not run here ({failure_summary(error)}).")
    if not same_bits(found, expected):
        return _fall_back("The Triton kernel gave other weights than the plain one on this GPU.")
    return Kernel("triton", "It gave the plain kernel's exact weights on this GPU.", candidate)


def launch_triton(weight: PackedWeight, dtype: torch.dtype) -> Tensor:
    from cosmos_demo.quant.kernels import fused

    return fused.dequantize(weight, dtype)


def failure_summary(error: Exception) -> str:
    log.debug("A kernel failed", exc_info=error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def _fall_back(reason: str) -> Kernel:
    log.warning("%s Using the slower plain kernel.", reason)
    return _plain(reason)


def _plain(reason: str) -> Kernel:
    return Kernel("plain", reason, plain.dequantize)
