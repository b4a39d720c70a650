"""Which TensorRT suits which GPU, and which is installed. Nothing here imports one."""

from contextlib import suppress
from importlib import metadata

from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Runtime

Capability = tuple[int, int]
RTX, CLASSIC = "tensorrt_rtx", "tensorrt"
OLDEST_GPU = (7, 5)
# TensorRT-RTX builds for these on any machine. Orin, H100, B200 and Thor are not among them.
RTX_TARGETS = ((7, 5), (8, 0), (8, 6), (8, 9), (12, 0), (12, 1))
# It builds for the A100, but NVIDIA does not list that as supported.
_BETTER_ON_CLASSIC = ((8, 0),)


class TensorRtFailure(UserError):
    """TensorRT refused the engine itself. PyTorch can still serve."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy or "The model still runs on PyTorch.")


class TensorRtUnavailable(TensorRtFailure):
    """The fault may be the installation's or the driver's, so it is not held against an engine."""


def has_features_of(runtime: Runtime, major: int, minor: int) -> bool:
    """Whether it has what that version of classic TensorRT has."""
    numbers = [int(part) for part in runtime.version.split(".")[:2] if part.isdecimal()]
    return runtime.module == RTX or not numbers or numbers >= [major, minor]


def modules_for(capability: Capability) -> list[str]:
    """Those that can serve this GPU, best first."""
    if capability < OLDEST_GPU:
        return []
    if capability not in RTX_TARGETS:
        return [CLASSIC]
    return [CLASSIC, RTX] if capability in _BETTER_ON_CLASSIC else [RTX, CLASSIC]


def installed_runtime(module: str) -> Runtime | None:
    for suffix in ("", "_cu13", "_cu12"):
        with suppress(metadata.PackageNotFoundError):
            return Runtime(module, metadata.version(module + suffix))
    return None


def runtime_for(capability: Capability) -> Runtime | None:
    return next(filter(None, map(installed_runtime, modules_for(capability))), None)


def requirement(capability: Capability, cuda_major: int) -> str | None:
    """What pip should install for this GPU, beside a torch for that CUDA."""
    for module in modules_for(capability):
        bounds = ">=1.7,<2" if module == RTX else ">=10.8,<12"
        return f"{module.replace('_', '-')}-cu{cuda_major}{bounds}"
    return None
