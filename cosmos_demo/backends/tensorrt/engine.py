"""Run an engine on torch's tensors."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cosmos_demo.backends.store import RUNTIME_CACHE
from cosmos_demo.backends.tensorrt.runtime import bindings, failure, started
from cosmos_demo.backends.tensorrt.versions import RTX, TensorRtFailure
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Runtime
from cosmos_demo.storage import atomically

_log = logging.getLogger("cosmos_demo")


class TensorRtEngine:
    """`cuda_graphs` is for an engine that runs many times on the tensors of one `bind`."""

    def __init__(self, runtime: Runtime, path: Path, *, cuda_graphs: bool = False) -> None:
        trt, self._trt_log = bindings(runtime.module)
        self._trt_log.lines.clear()
        loading, is_rtx = f"load the {path.stem} engine", runtime.module == RTX
        # Each has to outlive the next.
        self._runtime = started(self._trt_log, "start", trt.Runtime, self._trt_log)
        self._engine = started(
            self._trt_log, loading, self._runtime.deserialize_cuda_engine, path.read_bytes()
        )
        self._rtx = _RtxConfig(trt, self._engine, path, cuda_graphs) if is_rtx else None
        options = [self._rtx.config] if self._rtx else []
        self._context = started(
            self._trt_log, loading, self._engine.create_execution_context, *options
        )
        # On the default stream TensorRT would wait for the GPU, and nothing could be captured.
        self._stream = torch.cuda.Stream()
        # TensorRT-RTX captures its own graphs, since only it knows when its kernels are final.
        self._captures = cuda_graphs and not is_rtx
        self._graph: Any = None
        self._scratch: Tensor | None = None
        self._shapes: tuple[tuple[int, ...], ...] = ()
        self._runs_since_bind = 0

    def bind(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
        """The caller keeps the tensors alive for as long as it runs on them."""
        if self._rtx and self._scratch is None:
            size, device = self._engine.device_memory_size_v2, next(iter(inputs.values())).device
            self._scratch = torch.empty(size, dtype=torch.uint8, device=device)
            self._context.set_device_memory(self._scratch.data_ptr(), size)
        # A graph is not valid once its context has changed.
        self._graph, self._runs_since_bind, accepted = None, 0, True
        self._shapes = tuple(tuple(tensor.shape) for tensor in inputs.values())
        for name, shape in zip(inputs, self._shapes, strict=True):
            accepted &= self._context.set_input_shape(name, shape)
        for name, tensor in {**inputs, **outputs}.items():
            assert tensor.is_contiguous(), name
            accepted &= self._context.set_tensor_address(name, tensor.data_ptr())
        if not accepted:
            raise failure(self._trt_log, "run its engine", TensorRtFailure)

    def run(self) -> None:
        """In order with the work on torch's current stream. The host does not wait."""
        current = torch.cuda.current_stream()
        self._stream.wait_stream(current)
        try:
            # The first run after a change of shape does work that cannot be captured.
            if self._captures and self._runs_since_bind == 1:
                self._capture()
            if self._graph is None:
                self._enqueue()
            else:
                with torch.cuda.stream(self._stream):
                    self._graph.replay()
        finally:
            current.wait_stream(self._stream)
        self._runs_since_bind += 1
        if self._rtx and self._runs_since_bind == 1:
            self._rtx.save_kernels_for(self._shapes)

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(self._stream.cuda_stream):
            raise failure(self._trt_log, "run its engine", TensorRtFailure)

    def _capture(self) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.stream(self._stream):
                # Other threads may ask CUDA about its memory meanwhile.
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._enqueue()
                finally:
                    graph.capture_end()
        except (TensorRtFailure, RuntimeError) as error:
            _log.warning("The TensorRT engine runs without CUDA graphs: %s", error)
            self._captures = False
        else:
            self._graph = graph


class _RtxConfig:
    """TensorRT-RTX compiles kernels on the user's GPU. A file beside the engine keeps them."""

    def __init__(self, trt: Any, engine: Any, path: Path, cuda_graphs: bool) -> None:
        self.config = config = engine.create_runtime_config()
        # The engine was built to take its scratch memory from the app.
        allocation = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        config.set_execution_context_allocation_strategy(allocation)
        # Otherwise it runs generic kernels while it compiles those for a new shape.
        strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
        config.dynamic_shapes_kernel_specialization_strategy = strategy
        if cuda_graphs:
            config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        self._cache, self._file = config.create_runtime_cache(), path.with_suffix(RUNTIME_CACHE)
        self._saved = b""
        self._shapes_met: set[object] = set()
        with suppress(OSError):
            # It refuses a file that is damaged, or from another GPU or an older driver.
            if self._cache.deserialize(saved := self._file.read_bytes()):
                self._saved = saved
        config.set_runtime_cache(self._cache)

    def save_kernels_for(self, shapes: object) -> None:
        if shapes in self._shapes_met:
            return
        self._shapes_met.add(shapes)
        kernels = bytes(self._cache.serialize() or b"")
        if kernels and kernels != self._saved:
            try:
                with atomically(self._file) as draft:
                    draft.write_bytes(kernels)
                self._saved = kernels
            except UserError as error:
                _log.warning("TensorRT will compile its kernels again: %s", error)
