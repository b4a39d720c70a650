"""`torch.cuda`'s streams and graphs, for the shadow device.

A graph keeps CUDA's rules. Capturing computes nothing and cannot wait for the device. A replay runs
none of the caller's Python, and uses the memory and the host's values that the capture saw.
"""

import itertools
import threading
import time
import weakref
from contextlib import contextmanager, nullcontext

import torch
from torch.utils._pytree import tree_map_only


def tensors_in(*values):
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, tuple | list | dict):
            found += tensors_in(*(value.values() if isinstance(value, dict) else value))
    return found


class _Address:
    """All that a graph keeps of a tensor from outside. It does not keep the memory alive."""

    def __init__(self, tensor):
        self._storage, self._dtype = weakref.ref(tensor.untyped_storage()), tensor.dtype
        self._layout = (tensor.storage_offset(), tensor.shape, tensor.stride())

    def tensor(self):
        if (storage := self._storage()) is None:
            raise RuntimeError("CUDA error: the graph uses memory that has been freed")
        return torch.empty(0, dtype=self._dtype).set_(storage, *self._layout)


class Graph:
    def __init__(self, device, current_stream):
        self._device, self._current_stream = device, current_stream
        self._steps, self._own = [], {}

    def capture_begin(self, pool=None, capture_error_mode="global"):
        if not self._current_stream().cuda_stream:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self._device.wait("another capture")
        self._device.capturing = self

    def record(self, function, arguments, options, result):
        inputs = {id(each.untyped_storage()) for each in tensors_in(arguments, options)}
        call = tree_map_only(torch.Tensor, self._kept, (arguments, options))
        outputs = [
            None if id(each.untyped_storage()) in inputs else each for each in tensors_in(result)
        ]
        self._own |= {id(each.untyped_storage()): each for each in tensors_in(outputs)}
        self._steps.append((function, call, outputs))

    def capture_end(self):
        self._device.capturing = None
        self._device.counts.update(graphs=1, captured=len(self._steps))
        with torch._C.DisableTorchFunction():
            for tensor in self._own.values():
                tensor.untyped_storage().fill_(0xFF)  # NaN, until a replay.

    def pool(self):
        return (id(self), 0)

    def replay(self):
        self._device.wait("a replay")
        self._device.counts.update(("replays", "operations"))
        with torch._C.DisableTorchFunction(), torch.inference_mode():
            for function, call, outputs in self._steps:
                arguments, options = _resolved(call)
                results = tensors_in(function(*arguments, **options))
                for output, result in zip(outputs, results, strict=False):
                    if output is not None:
                        output.copy_(result)

    def _kept(self, tensor):
        storage = tensor.untyped_storage()
        if id(storage) in self._own:
            return tensor
        return _Address(tensor) if hasattr(storage, "on_shadow_device") else tensor.clone()


def _resolved(value):
    if isinstance(value, _Address):
        return value.tensor()
    if type(value) is dict:
        return {name: _resolved(each) for name, each in value.items()}
    return type(value)(map(_resolved, value)) if type(value) in (tuple, list) else value


def cuda_runtime(device):
    """What takes the place of each name in `torch.cuda`. Work is done at once, so none waits."""
    handles, local = itertools.count(), threading.local()

    class Stream:
        def __init__(self, *_, **__):
            self.cuda_stream = next(handles)

        def wait_stream(self, other):
            pass

        def wait_event(self, event):
            pass

        def synchronize(self):
            device.wait("synchronize")

    class Event:
        def __init__(self, *_, **__):
            self._at = 0.0

        def record(self, stream=None):
            self._at = time.perf_counter()

        def synchronize(self):
            device.wait("synchronize")

        def elapsed_time(self, end):
            return 1000 * (end._at - self._at)

    default = Stream()

    def current_stream(device=None):
        return getattr(local, "stream", default)

    class CudaGraph(Graph):
        def __init__(self):
            super().__init__(device, current_stream)

    @contextmanager
    def on_stream(chosen):
        before = current_stream()
        local.stream = chosen or before
        try:
            yield
        finally:
            local.stream = before

    @contextmanager
    def graph(captured, pool=None, stream=None, capture_error_mode="global"):
        with on_stream(stream or Stream()):
            captured.capture_begin()
            try:
                yield
            finally:
                captured.capture_end()

    return {
        "Stream": Stream,
        "Event": Event,
        "stream": on_stream,
        "current_stream": current_stream,
        "default_stream": lambda *_, **__: default,
        "CUDAGraph": CudaGraph,
        "graph": graph,
        "graph_pool_handle": lambda: (0, 1),
        "is_current_stream_capturing": lambda: device.capturing is not None,
        "synchronize": lambda *_, **__: device.wait("synchronize"),
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": lambda mode: None,
        "get_device_capability": lambda *_, **__: device.capability,
        "current_device": lambda: 0,
        "device_of": nullcontext,
        "mem_get_info": lambda *_, **__: (2**34, 2**34),
    }
