"""Load TensorRT and build engines. Classic 10 and 11 and TensorRT-RTX share most names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from cosmos_demo.backends.tensorrt.limits import Profile
from cosmos_demo.backends.tensorrt.versions import (
    RTX,
    Capability,
    TensorRtFailure,
    TensorRtUnavailable,
)
from cosmos_demo.errors import Stopped
from cosmos_demo.hardware import Runtime

_LOG_LINES_KEPT = 500


@dataclass(frozen=True)
class BuildReport:
    """As the builder states them. Zero where it does not."""

    weight_bytes: int
    activation_bytes: int


def compile_engine(
    runtime: Runtime,
    capability: Capability,
    graph: Path,
    plan: Path,
    profile: Profile,
    keep_going: Callable[[float], bool],
) -> BuildReport:
    """Classic TensorRT builds for the GPU that is present, whatever `capability` says."""
    trt, log = bindings(runtime.module)
    log.lines.clear()
    builder = started(log, "start", trt.Builder, log)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, log)
    if not parser.parse_from_file(str(graph)):
        raise TensorRtFailure(f"TensorRT cannot read the {graph.stem} graph: {parser.get_error(0)}")
    config = builder.create_builder_config()
    config.progress_monitor = monitor = _monitor(trt, keep_going)
    if runtime.module == RTX:
        config.num_compute_capabilities = 1
        target = getattr(trt.ComputeCapability, f"SM{capability[0]}{capability[1]}")
        config.set_compute_capability(target, 0)
        # An engine that allocates as it runs cannot be captured in a CUDA graph.
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    # Just one profile: a second would double the weights of an FP8 engine.
    shapes = builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        axes = [
            profile[tensor.get_dimension_name(axis)] if length < 0 else (length,) * 3
            for axis, length in enumerate(tensor.shape)
        ]
        shapes.set_shape(tensor.name, *zip(*axes, strict=True))
    config.add_optimization_profile(shapes)
    built = builder.build_serialized_network(network, config)
    if monitor.cancelled:
        raise Stopped
    if built is None:
        raise failure(log, f"build the {graph.stem} engine", TensorRtFailure)
    plan.write_bytes(built)
    return BuildReport(_stated(log, "Weights"), _stated(log, "Activation"))


@cache
def bindings(module: str) -> tuple[Any, Any]:
    """The module and its logger: TensorRT ignores any logger but a process's first."""
    try:
        trt = import_module(module)
    except (ImportError, OSError) as error:
        remedy = "Install it again. The model still runs on PyTorch."
        raise TensorRtUnavailable(
            f"{module} is installed but does not load: {error}.", remedy
        ) from error

    class Log(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.lines: list[tuple[bool, str]] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.INFO):
                self.lines.append((int(severity) <= int(trt.ILogger.ERROR), message))
                del self.lines[:-_LOG_LINES_KEPT]

    return trt, Log()


def _monitor(trt: Any, keep_going: Callable[[float], bool]) -> Any:
    class Monitor(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.cancelled = False
            self._phases: dict[str, list[int]] = {}

        def phase_start(self, name: str, parent: str | None, steps: int) -> None:
            self._phases[name] = [0, max(steps, 1)]

        def step_complete(self, name: str, step: int) -> bool:
            self._phases.setdefault(name, [0, 1])[0] = step + 1
            fraction, share = 0.0, 1.0
            for done, steps in self._phases.values():
                share /= steps
                fraction += done * share
            self.cancelled |= not keep_going(min(fraction, 1.0))
            return not self.cancelled

        def phase_finish(self, name: str) -> None:
            self._phases.pop(name, None)

    return Monitor()


def started(log: Any, action: str, make: Callable[..., Any], *arguments: Any) -> Any:
    """TensorRT fails by giving None, or a TypeError from a constructor. Only its log says why."""
    try:
        made = make(*arguments)
    except TypeError:
        made = None
    if made is None:
        raise failure(log, action, TensorRtUnavailable)
    return made


def failure(log: Any, action: str, kind: type[TensorRtFailure]) -> Exception:
    cause = next((line for is_error, line in log.lines if is_error), "it gives no reason")
    log.lines.clear()
    if re.search(r"out ?of ?memory", cause, re.IGNORECASE):
        return MemoryError(cause)
    return kind(f"TensorRT could not {action}: {' '.join(cause.split())[:300]}")


def _stated(log: Any, kind: str) -> int:
    found = re.findall(rf"Total {kind} Memory: (\d+)", "\n".join(line for _, line in log.lines))
    return int(found[-1]) if found else 0
