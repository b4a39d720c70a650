"""TensorRT's bindings with onnxruntime behind them, since no engine runs without a GPU.

It takes tensors by address and holds them to the profile, as TensorRT does. onnxruntime has no
BF16 on a CPU, so such a graph is computed in FP32; and no FP4, for which onnx.reference steps in.
"""

import ctypes
import functools
import math
import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from cosmos_demo.backends.agreement import check_questions
from cosmos_demo.backends.tensorrt import engine, limits, runtime
from cosmos_demo.backends.tensorrt.versions import CLASSIC, RTX, installed_runtime
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.hardware import Gpu, Hardware, Memory, Runtime
from cosmos_demo.run import RunContext
from tests.support.shadow_cuda import cuda_runtime


def install(monkeypatch):
    """In place of both TensorRTs. Pages and pieces are short, so that a tiny prompt has several."""
    bindings, fresh = Bindings(), functools.cache(runtime.bindings.__wrapped__)
    for module in (RTX, CLASSIC):
        monkeypatch.setitem(sys.modules, module, bindings)
    for module in (runtime, engine):
        monkeypatch.setattr(module, "bindings", fresh)
    monkeypatch.setattr(limits, "PAGE_TOKENS", 128)
    monkeypatch.setattr(limits, "PIECE_TOKENS", 48)
    _shorten_the_check(monkeypatch)
    played = cuda_runtime(device=None)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, played[name])
    return bindings


def _shorten_the_check(monkeypatch):
    from cosmos_demo.backends.tensorrt import calibration, check

    full_size, small = check._at_full_size, replace(REASON2, frames=6, total_pixels=64 * 1024)
    monkeypatch.setattr(check, "_at_full_size", lambda clip, family: full_size(clip, small))
    monkeypatch.setattr(check, "check_questions", lambda *_: list(_two_short_questions()))
    monkeypatch.setattr(check, "_TIMED_PASSES", 1)
    monkeypatch.setattr(calibration, "SCENES", calibration.SCENES[:2])


@functools.cache
def _two_short_questions():
    return check_questions(RunContext(), frames=4, side=128, tokens=12, clips=2)


def gpu_on_the_cpu(capability=(8, 9), version=None, device="cpu"):
    memory = Memory(8 * 10**9, 8 * 10**9)
    gpu = Gpu("Test GPU", capability, memory, device=device)
    return Hardware(
        memory, gpu, tensorrt=Runtime(RTX, version) if version else installed_runtime(RTX)
    )


class Bindings:
    """One test's TensorRT. Its attributes make it misbehave."""

    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    ComputeCapability = SimpleNamespace(SM75=75, SM86=86, SM89=89, SM120=120)
    DynamicShapesKernelSpecializationStrategy = SimpleNamespace(EAGER=1)
    CudaGraphStrategy = SimpleNamespace(WHOLE_GRAPH_CAPTURE=1)
    ExecutionContextAllocationStrategy = SimpleNamespace(STATIC=0, USER_MANAGED=2)
    BuilderFlag = SimpleNamespace(REQUIRE_USER_ALLOCATION=1)
    ILogger = type("ILogger", (), {"ERROR": 1, "INFO": 3})
    IProgressMonitor = type("IProgressMonitor", (), {})

    def __init__(self):
        self.built = []
        self.tamper = lambda graph: None
        self.before_a_run = lambda: None
        self.refuses = set()
        self.computes = True
        # Each run's input shapes, addresses and stream.
        self.calls = []
        # The shapes that kernels were compiled for, since no runtime cache held them.
        self.compiled = []
        self.configs = []
        # With a shadow device, a run is one of its operations, and can be captured.
        self.device = None

    def Builder(self, log):
        return Builder(self, log)

    def OnnxParser(self, network, log):
        return OnnxParser(network)

    def Runtime(self, log):
        return RuntimeBinding(self, log)


class INetworkDefinition:
    num_inputs = property(lambda self: len(self._model.graph.input))

    def get_input(self, index):
        described = self._model.graph.input[index]
        axes = described.type.tensor_type.shape.dim
        return SimpleNamespace(
            name=described.name,
            shape=[axis.dim_value or -1 for axis in axes],
            get_dimension_name=lambda at: axes[at].dim_param,
        )


class OnnxParser:
    def __init__(self, network):
        self._network = network

    def parse_from_file(self, path):
        self._network._model = onnx.load(path)
        return True


class Builder:
    def __init__(self, bindings, log):
        self._bindings, self._log, self._bounds, self._flags = bindings, log, {}, []

    def create_network(self, flags):
        return INetworkDefinition()

    def create_builder_config(self):
        return SimpleNamespace(
            set_compute_capability=max, set_flag=self._flags.append, add_optimization_profile=id
        )

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda name, *shapes: self._bounds.update({name: shapes}))

    def build_serialized_network(self, network, config):
        graph = network._model.graph
        in_fp8 = any(node.op_type == "QuantizeLinear" for node in graph.node)
        if in_fp8 and "fp8" in self._bindings.refuses:
            return self._log.log(1, "no FP8 kernels")
        self._bindings.built.append(graph.output[0].name)
        self._bindings.tamper(graph)
        return pickle.dumps((network._model.SerializeToString(), self._bounds, self._flags))


class RuntimeBinding:
    def __init__(self, bindings, log):
        self._bindings, self._log = bindings, log

    def deserialize_cuda_engine(self, plan):
        if "load" in self._bindings.refuses:
            return self._log.log(1, "the driver is too old")
        return ICudaEngine(self._bindings, *pickle.loads(plan))


class ICudaEngine:
    device_memory_size_v2 = 4096

    def __init__(self, bindings, serialized, bounds, flags):
        self._parts, self._flags = (bindings, serialized, bounds), flags

    def create_runtime_config(self):
        self._parts[0].configs.append(config := IRuntimeConfig())
        return config

    def create_execution_context(self, runtime_config=None):
        config = runtime_config or IRuntimeConfig()
        if Bindings.BuilderFlag.REQUIRE_USER_ALLOCATION in self._flags and not config._user_managed:
            return None
        return IExecutionContext(*self._parts, config)


class IRuntimeConfig:
    cuda_graph_strategy = dynamic_shapes_kernel_specialization_strategy = 0

    def __init__(self):
        self._cache, self._user_managed = IRuntimeCache(), False

    def set_execution_context_allocation_strategy(self, strategy):
        self._user_managed = strategy == Bindings.ExecutionContextAllocationStrategy.USER_MANAGED

    def create_runtime_cache(self):
        return IRuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache


class IRuntimeCache:
    def __init__(self):
        self._shapes = set()

    def serialize(self):
        return memoryview("\n".join(["kernels", *sorted(self._shapes)]).encode())

    def deserialize(self, blob):
        if fits := blob.startswith(b"kernels"):
            self._shapes |= set(blob.decode().splitlines()[1:])
        return fits


class IExecutionContext:
    def __init__(self, bindings, serialized, bounds, config):
        self._cached, self._has_run = config._cache._shapes, False
        self._has_scratch = not config._user_managed
        model = onnx.load_from_string(serialized)
        onnx.checker.check_model(model, full_check=True)
        self._bindings, self._bounds, self._shapes, self._addresses = bindings, bounds, {}, {}
        self._outputs = [each.name for each in model.graph.output]
        self._types = {
            each.name: helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
            for each in (*model.graph.input, *model.graph.output)
        }
        _widen_bf16(model.graph)
        if any(each.data_type == TensorProto.FLOAT4E2M1 for each in model.graph.initializer):
            self._session = ReferenceEvaluator(model)
        else:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def set_device_memory(self, memory, size):
        self._has_scratch = memory != 0 and size >= ICudaEngine.device_memory_size_v2

    def set_input_shape(self, name, shape):
        least, _, most = self._bounds[name]
        self._shapes[name], self._has_run = shape, False
        return all(low <= n <= high for low, n, high in zip(least, shape, most, strict=True))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return memory != 0

    def execute_async_v3(self, stream_handle):
        bindings, device = self._bindings, self._bindings.device
        if not self._has_scratch:
            return False
        if repr(self._shapes) not in self._cached:
            self._cached.add(repr(self._shapes))
            bindings.compiled.append(dict(self._shapes))
        # As a graph would, this keeps the shapes and addresses of the moment.
        run = functools.partial(self._run, dict(self._shapes), dict(self._addresses), stream_handle)
        if device and device.capturing and (not self._has_run or "capture" in bindings.refuses):
            return False
        self._has_run = True
        if device:
            device.launch(lambda _: run(), torch.empty(0, device="cuda"))
        else:
            run()
        return "run" not in bindings.refuses

    def _run(self, shapes, addresses, stream):
        self._bindings.before_a_run()
        self._bindings.calls.append((shapes, addresses, stream))
        if not self._bindings.computes:
            return
        inputs = {name: self._view(name, shape, addresses) for name, shape in shapes.items()}
        widened = {
            name: each.astype(np.float32) if each.dtype == ml_dtypes.bfloat16 else each
            for name, each in inputs.items()
        }
        for name, value in zip(self._outputs, self._session.run(None, widened), strict=True):
            self._view(name, value.shape, addresses)[...] = value

    def _view(self, name, shape, addresses):
        size = math.prod(shape) * self._types[name].itemsize
        memory = (ctypes.c_byte * size).from_address(addresses[name])
        return np.frombuffer(memory, self._types[name]).reshape(shape)


def _widen_bf16(graph):
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.BFLOAT16:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for described in (*graph.input, *graph.output):
        if described.type.tensor_type.elem_type == TensorProto.BFLOAT16:
            described.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.BFLOAT16:
            node.attribute[0].i = TensorProto.FLOAT
