"""The `fake-quant` backend's loader: pack the language model as it is read."""

from typing import Any

import torch

from cosmos_demo.events import Progress
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.mapped import page_releaser
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.models.reasoners.weights import layer_linears, load_model
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.layout import BLOCK
from cosmos_demo.quant.tuning import tune_linears
from cosmos_demo.quant.weight import pack


def load_packed(label: str, load: LoadRequest, stored_packed: bool = False) -> Any:
    dtype = getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
    if stored_packed:
        model = load_model(label, load.folder, load.plan.arithmetic, "cpu")
    else:
        model = _pack_while_reading(label, load, dtype)
    model.to(load.hardware.device)
    # On ZeroGPU no kernel can run at load time.
    if load.hardware.nvidia and not load.hardware.zerogpu:
        tune_linears(model, dtype, load.run.reporter("Timing this GPU's kernels"))
    return model


def pack_linear(
    weight: torch.Tensor, bias: torch.Tensor | None, packing: str, dtype: torch.dtype
) -> torch.nn.Module:
    if packing == "nvfp4" and weight.shape[1] % BLOCK == 0:
        return PackedLinear(pack(weight), bias=bias, dtype=dtype)
    return Fp8Linear(weight, bias, dtype)


def _pack_while_reading(label: str, load: LoadRequest, dtype: torch.dtype) -> Any:
    """Weights are mapped from their files and read one by one, so the dense model never loads."""
    model = load_model(label, load.folder, None, "cpu").requires_grad_(False)
    device, release = load.hardware.device, page_releaser()
    layers, names = model.get_decoder().layers, list(layer_linears(model))
    for done, name in enumerate(names):
        load.run.check()
        load.run.emit(Progress(f"Packing {label}", done / len(names)))
        dense = layers.get_submodule(name)
        # Packing converts to FP8, which Apple's GPU cannot do.
        weight = dense.weight if load.hardware.apple else dense.weight.to(device)
        layers.set_submodule(name, pack_linear(weight, dense.bias, load.plan.packing, dtype))
        release(dense.weight)
    # Not `model.to(dtype)`, which would round the rotary frequencies too.
    for parameter in model.parameters():
        parameter.data = parameter.data.to(device, dtype)
    return model
