"""Every call into TensorRT. Classic 10 and 11 and TensorRT-RTX share the names used here."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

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
    trt, log = _bindings(runtime.module)
    log.lines.clear()
    builder = _started(log, "start", trt.Builder, log)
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
        raise _failure(log, f"build the {graph.stem} engine", TensorRtFailure)
    plan.write_bytes(built)
    return BuildReport(_stated(log, "Weights"), _stated(log, "Activation"))


class TensorRtEngine:
    """An engine on the GPU. It reads and writes torch's tensors in place, on torch's stream."""

    def __init__(self, runtime: Runtime, path: Path, *, few_shapes: bool = False) -> None:
        trt, self._log = _bindings(runtime.module)
        self._log.lines.clear()
        # Each has to outlive the next.
        self._runtime = _started(self._log, "start", trt.Runtime, self._log)
        loading = f"load the {path.stem} engine"
        self._engine = _started(
            self._log, loading, self._runtime.deserialize_cuda_engine, path.read_bytes()
        )
        options = []
        if few_shapes and runtime.module == RTX:
            # Otherwise it runs generic kernels while it compiles those for a new shape.
            options = [self._engine.create_runtime_config()]
            strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            options[0].dynamic_shapes_kernel_specialization_strategy = strategy
        self._options = options
        self._context = _started(
            self._log, loading, self._engine.create_execution_context, *options
        )

    def run(self, inputs: Mapping[str, torch.Tensor], outputs: Mapping[str, torch.Tensor]) -> None:
        context, accepted = self._context, True
        for name, tensor in inputs.items():
            accepted &= context.set_input_shape(name, tuple(tensor.shape))
        for name, tensor in {**inputs, **outputs}.items():
            assert tensor.is_contiguous(), name
            # An empty view has no address of its own, and TensorRT refuses a null one.
            address = tensor.data_ptr() or tensor.untyped_storage().data_ptr()
            accepted &= context.set_tensor_address(name, address)
        if not (accepted and context.execute_async_v3(torch.cuda.current_stream().cuda_stream)):
            raise _failure(self._log, "run its engine", TensorRtFailure)


@cache
def _bindings(module: str) -> tuple[Any, Any]:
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


def _started(log: Any, action: str, make: Callable[..., Any], *arguments: Any) -> Any:
    """TensorRT fails by giving None, or a TypeError from a constructor. Only its log says why."""
    try:
        made = make(*arguments)
    except TypeError:
        made = None
    if made is None:
        raise _failure(log, action, TensorRtUnavailable)
    return made


def _failure(log: Any, action: str, kind: type[TensorRtFailure]) -> Exception:
    cause = next((line for is_error, line in log.lines if is_error), "it gives no reason")
    log.lines.clear()
    if re.search(r"out ?of ?memory", cause, re.IGNORECASE):
        return MemoryError(cause)
    return kind(f"TensorRT could not {action}: {' '.join(cause.split())[:300]}")


def _stated(log: Any, kind: str) -> int:
    found = re.findall(rf"Total {kind} Memory: (\d+)", "\n".join(line for _, line in log.lines))
    return int(found[-1]) if found else 0
