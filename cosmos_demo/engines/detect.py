"""Find out what this machine has."""

import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from cosmos_demo.backends.edge_llm.installation import find_edge_llm
from cosmos_demo.backends.tensorrt.versions import runtime_for
from cosmos_demo.engines.apple import checked_apple_gpu
from cosmos_demo.engines.cpu_speed import cpu_speed
from cosmos_demo.engines.gpu_diagnosis import TorchBuild, diagnose, is_jetson, read_driver
from cosmos_demo.hardware import ZEROGPU, Gpu, Hardware, Memory
from cosmos_demo.settings import from_environment, on_zerogpu, switched_on


def detect_hardware(edge_llm: str | None = None) -> Hardware:
    """`edge_llm` is where TensorRT Edge-LLM is installed, if not on the path."""
    import torch

    ram, jetson = read_ram(), is_jetson()
    if on_zerogpu():
        return Hardware(ram, ZEROGPU, zerogpu=True)
    with warnings.catch_warnings():
        # torch warns about the same faults that `diagnose` explains.
        warnings.simplefilter("ignore")
        try:
            if torch.cuda.is_available():
                gpu = _read_gpu(ram, jetson)
                return Hardware(
                    ram,
                    gpu,
                    tensorrt=runtime_for(gpu.capability),
                    jetson=jetson,
                    edge_llm=find_edge_llm(edge_llm or from_environment("edge_llm")),
                )
            failure = ""
        except RuntimeError as error:
            failure = str(error)
    if torch.backends.mps.is_available() and not switched_on("no_mps"):
        gpu_of_a_mac, trouble = checked_apple_gpu(_read_apple_gpu(ram), str(torch.__version__))
    else:
        build = TorchBuild(str(torch.__version__), torch.version.cuda, failure)
        gpu_of_a_mac, trouble = None, diagnose(read_driver(), build)
    return Hardware(
        ram,
        gpu_of_a_mac,
        trouble,
        cpu_has_bf16=not gpu_of_a_mac and torch.cpu._is_avx512_bf16_supported(),
        jetson=jetson,
        onnxruntime=_onnxruntime_version(),
        cpu_speed=None if gpu_of_a_mac else cpu_speed(),
    )


def read_ram(cgroup: Path = Path("/sys/fs/cgroup")) -> Memory:
    """System memory, or a container's share of it, which psutil does not see."""
    system = psutil.virtual_memory()
    total, free = system.total, system.available
    with suppress(OSError, ValueError, KeyError):
        limit = int((cgroup / "memory.max").read_text())
        usage = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
        total, free = min(total, limit), min(free, limit - int(usage["anon"]))
    return Memory(total, free)


@cache
def _onnxruntime_version() -> str | None:
    with suppress(ImportError, OSError):
        import onnxruntime

        return str(onnxruntime.__version__)
    return None


@cache
def _try_a_kernel() -> None:
    """`is_available` is true even for a GPU that this build has no kernels for."""
    import torch

    torch.ones(1, device="cuda").add(1).item()


def _read_gpu(ram: Memory, jetson: bool) -> Gpu:
    import torch

    properties = torch.cuda.get_device_properties(0)
    unified = jetson or bool(getattr(properties, "is_integrated", False))
    # On unified memory CUDA counts the page cache as used, where MemAvailable does not.
    free, total = (ram.free, ram.total) if unified else (0, properties.total_memory)
    try:
        _try_a_kernel()
        free = free if unified else torch.cuda.mem_get_info()[0]
    except RuntimeError as error:
        # A GPU that others have filled is still the GPU.
        if "out of memory" not in str(error):
            raise
    free += torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    cuda = int(str(torch.version.cuda or Gpu.cuda).partition(".")[0])
    capability = (properties.major, properties.minor)
    return Gpu(properties.name, capability, Memory(total, free), unified, cuda)


def _read_apple_gpu(ram: Memory) -> Gpu:
    """Past Metal's recommended limit, about two thirds of the memory, macOS starts to swap."""
    import torch

    in_use = torch.mps.current_allocated_memory()
    cached = torch.mps.driver_allocated_memory() - in_use
    free = max(0, min(ram.free + cached, torch.mps.recommended_max_memory() - in_use))
    # Older versions of torch do not know the chip's name.
    name = torch.backends.mps.get_name() if hasattr(torch.backends.mps, "get_name") else "Mac"
    return Gpu(name, (0, 0), Memory(ram.total, free), unified=True, device="mps")
