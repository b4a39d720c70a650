"""Load a reasoner into PyTorch."""

from typing import Any

from cosmos_demo.backends.torch.cuda_network import CudaNetwork
from cosmos_demo.backends.torch.fusion import fuse_patch_embedding
from cosmos_demo.backends.torch.network import TorchNetwork
from cosmos_demo.backends.torch.packing import load_packed
from cosmos_demo.catalog.reasoners import Family, Reasoner
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.reasoners.adapter import adapter_for
from cosmos_demo.models.reasoners.weights import load_model


def load_network(model: Reasoner, load: LoadRequest) -> TorchNetwork:
    if load.plan.packing:
        return network_for(load_packed(model.name, load, bool(model.packing)), model.family)
    # Loading straight to a GPU starts CUDA, which ZeroGPU's emulation of it cannot intercept.
    first_on = "cpu" if load.hardware.zerogpu else load.hardware.device
    loaded = load_model(model.name, load.folder, load.plan.arithmetic, first_on)
    return network_for(loaded.to(load.hardware.device), model.family)


def network_for(model: Any, family: Family) -> TorchNetwork:
    """The fastest for the device that `model` is on. It changes `model`'s modules."""
    fuse_patch_embedding(model)
    if model.device.type == "cuda":
        return CudaNetwork(model, adapter_for(family), family.context_tokens)
    return TorchNetwork(model, adapter_for(family))
