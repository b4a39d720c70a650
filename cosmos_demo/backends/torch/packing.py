"""The `fake-quant` backend's loader: pack the language model as it is read."""

import ctypes
import mmap
import sys
from typing import Any

import torch

from cosmos_demo.events import Progress
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.models.reasoners.weights import layer_linears, load_model
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.layout import BLOCK
from cosmos_demo.quant.weight import pack


def load_packed(label: str, load: LoadRequest) -> Any:
    """Weights are mapped from their files and read one by one, so the dense model never loads."""
    model = load_model(label, load.folder, None, "cpu").requires_grad_(False)
    device, dtype = load.hardware.device, getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
    layers, names = model.get_decoder().layers, list(layer_linears(model))
    for done, name in enumerate(names):
        load.run.check()
        load.run.emit(Progress(f"Packing {label}", done / len(names)))
        dense = layers.get_submodule(name)
        # Packing converts to FP8, which Apple's GPU cannot do.
        weight = dense.weight if load.hardware.apple else dense.weight.to(device)
        if load.plan.packing == "nvfp4" and dense.in_features % BLOCK == 0:
            layers.set_submodule(name, PackedLinear(pack(weight), bias=dense.bias, dtype=dtype))
        else:
            layers.set_submodule(name, Fp8Linear(weight, dense.bias, dtype))
        _give_back_pages(dense.weight)
    # Not `model.to(dtype)`, which would round the rotary frequencies too.
    for parameter in model.parameters():
        parameter.data = parameter.data.to(device, dtype)
    return model.to(device)


def _give_back_pages(spent: torch.Tensor) -> None:
    """A mapped file's pages would count as this process's until all of the file is closed."""
    if sys.platform == "linux" and spent.is_contiguous():
        start = -(-spent.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        length = (spent.data_ptr() + spent.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        if length > 0:
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED
            )
