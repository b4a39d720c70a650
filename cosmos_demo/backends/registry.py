"""Every backend, in order of preference."""

from cosmos_demo.backends.base import Backend, BuildingBackend, Traits
from cosmos_demo.backends.edge_llm.backend import EdgeLlmBackend
from cosmos_demo.backends.onnx.backend import OnnxBackend
from cosmos_demo.backends.server.backend import ServerBackend
from cosmos_demo.backends.tensorrt.backend import TensorRtBackend
from cosmos_demo.backends.torch.backend import FakeQuantBackend, TorchBackend
from cosmos_demo.catalog import Model

BACKENDS: list[Backend] = [
    ServerBackend(),
    EdgeLlmBackend(),
    TensorRtBackend(),
    OnnxBackend(),
    TorchBackend(),
    FakeQuantBackend(),
]


def backend_names() -> list[str]:
    return [backend.name for backend in BACKENDS]


def precision_names() -> list[str]:
    return sorted({name for backend in BACKENDS for name in backend.precisions})


def backend_named(name: str) -> Backend:
    return next(backend for backend in BACKENDS if backend.name == name)


def building_backend() -> BuildingBackend:
    return next(backend for backend in BACKENDS if isinstance(backend, BuildingBackend))


def traits_for(model: Model) -> Traits:
    """What holds for `model` before it is planned: the traits of its backend of last resort."""
    return next(backend for backend in reversed(BACKENDS) if backend.takes(model)).traits
