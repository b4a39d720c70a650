"""TensorRT's bindings with onnxruntime behind them, since no engine runs without a GPU.

It takes tensors by address and holds them to the profile, as TensorRT does. onnxruntime has no
BF16 on a CPU, so such a graph is computed in FP32; and no FP4, for which onnx.reference steps in.
"""

import ctypes
import math
import pickle
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from cosmos_demo.backends.tensorrt.versions import RTX, installed_runtime
from cosmos_demo.hardware import Gpu, Hardware, Memory, Runtime


def gpu_on_the_cpu(capability=(8, 9), version=None):
    memory = Memory(8 * 10**9, 8 * 10**9)
    gpu = Gpu("Test GPU", capability, memory, device="cpu")
    return Hardware(
        memory, gpu, tensorrt=Runtime(RTX, version) if version else installed_runtime(RTX)
    )


class Bindings:
    """One test's TensorRT. Its attributes make it misbehave."""

    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    ComputeCapability = SimpleNamespace(SM75=75, SM86=86, SM89=89, SM120=120)
    DynamicShapesKernelSpecializationStrategy = SimpleNamespace(EAGER=1)
    ILogger = type("ILogger", (), {"ERROR": 1, "INFO": 3})
    IProgressMonitor = type("IProgressMonitor", (), {})

    def __init__(self):
        self.built = []
        self.tamper = lambda graph: None
        self.before_a_run = lambda: None
        self.refuses = set()
        self.calls = []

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
        self._bindings, self._log, self._bounds = bindings, log, {}

    def create_network(self, flags):
        return INetworkDefinition()

    def create_builder_config(self):
        return SimpleNamespace(set_compute_capability=max, add_optimization_profile=id)

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda name, *shapes: self._bounds.update({name: shapes}))

    def build_serialized_network(self, network, config):
        graph = network._model.graph
        in_fp8 = any(node.op_type == "QuantizeLinear" for node in graph.node)
        if in_fp8 and "fp8" in self._bindings.refuses:
            return self._log.log(1, "no FP8 kernels")
        self._bindings.built.append(graph.output[0].name)
        self._bindings.tamper(graph)
        return pickle.dumps((network._model.SerializeToString(), self._bounds))


class RuntimeBinding:
    def __init__(self, bindings, log):
        self._bindings, self._log = bindings, log

    def deserialize_cuda_engine(self, plan):
        if "load" in self._bindings.refuses:
            return self._log.log(1, "the driver is too old")
        return ICudaEngine(self._bindings, *pickle.loads(plan))


class ICudaEngine:
    def __init__(self, *parts):
        self._parts = parts

    def create_runtime_config(self):
        return SimpleNamespace()

    def create_execution_context(self, runtime_config=None):
        return IExecutionContext(*self._parts)


class IExecutionContext:
    def __init__(self, bindings, serialized, bounds):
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

    def set_input_shape(self, name, shape):
        least, _, most = self._bounds[name]
        self._shapes[name] = shape
        return all(low <= n <= high for low, n, high in zip(least, shape, most, strict=True))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return memory != 0

    def execute_async_v3(self, stream_handle):
        self._bindings.before_a_run()
        self._bindings.calls.append((dict(self._shapes), dict(self._addresses)))
        inputs = {name: self._view(name, shape) for name, shape in self._shapes.items()}
        widened = {
            name: each.astype(np.float32) if each.dtype == ml_dtypes.bfloat16 else each
            for name, each in inputs.items()
        }
        for name, value in zip(self._outputs, self._session.run(None, widened), strict=True):
            self._view(name, value.shape)[...] = value
        return "run" not in self._bindings.refuses

    def _view(self, name, shape):
        size = math.prod(shape) * self._types[name].itemsize
        memory = (ctypes.c_byte * size).from_address(self._addresses[name])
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
