"""Load a Cosmos3 transformer, packed or dense, from its safetensors files alone."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cosmos_demo.errors import UserError
from cosmos_demo.quant import layout
from cosmos_demo.quant.files import packing_in, transformer_config, transformer_files
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.headers import FETCH_AGAIN, StoredTensor, list_tensors
from cosmos_demo.quant.inventory import check_inventory
from cosmos_demo.quant.linear import PackedLinear
from cosmos_demo.quant.skeleton import build_skeleton
from cosmos_demo.quant.weight import PackedWeight


def load_transformer(
    folder: Path | str,
    *,
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.bfloat16,
    on_progress: Callable[[float], None] | None = None,
) -> Any:
    """The `Cosmos3OmniTransformer` in a pipeline folder or a transformer folder.

    Packed Linears stay packed. `on_progress` hears the fraction read, and may raise to stop.
    """
    stored = list_tensors(transformer_files(folder))
    model = build_skeleton(transformer_config(folder))
    packed, packing = check_inventory(model, stored), packing_in(stored)
    unused = layout.FP8_UNUSED if packing == "fp8" else (layout.LARGEST,)

    tensors = {}
    total, done = sum(tensor.count for tensor in stored.values()), 0
    for name, tensor in _read(stored):
        if not name.endswith(unused):
            # As bytes, which every device can hold.
            tensor = tensor.view(torch.uint8) if tensor.dtype == torch.float8_e4m3fn else tensor
            tensors[name] = tensor.to(device, _dtype_for(name, tensor, dtype, packing))
        done += stored[name].count
        if on_progress:
            on_progress(done / total)

    take = _take_fp8_linear if packing == "fp8" else _take_linear
    for name in packed:
        model.set_submodule(name, take(name, tensors, dtype))
    # Not strict, as the packed Linears are filled already; the inventory has checked the names.
    model.load_state_dict(tensors, strict=False, assign=True)
    model.rotary_emb.to(device)
    return model.eval().requires_grad_(False)


def _read(stored: Mapping[str, StoredTensor]) -> Iterator[tuple[str, Tensor]]:
    for file in dict.fromkeys(tensor.file for tensor in stored.values()):
        try:
            with safe_open(file, framework="pt") as opened:
                for name in opened.offset_keys():
                    yield name, opened.get_tensor(name)
        except SafetensorError as error:
            raise UserError(f"{file} is damaged: {error}.", FETCH_AGAIN) from error


def _dtype_for(name: str, tensor: Tensor, dtype: torch.dtype, packing: str) -> torch.dtype:
    if name.endswith(layout.GLOBAL_SCALE) or not tensor.is_floating_point():
        return tensor.dtype
    # Diffusers widens the time embedder. nvidia-modelopt, which loads NVFP4, runs it as stored.
    if name.startswith("time_embedder.") and (packing != "nvfp4" or tensor.dtype == torch.float32):
        return torch.float32
    return dtype


def _take_linear(name: str, tensors: dict[str, Tensor], dtype: torch.dtype) -> PackedLinear:
    weight = PackedWeight(
        tensors.pop(name + layout.CODES),
        tensors.pop(name + layout.SCALES),
        tensors.pop(name + layout.GLOBAL_SCALE).reshape(()),
    )
    input_scale = tensors.pop(name + layout.INPUT_SCALE, None)
    bias = tensors.pop(f"{name}.bias", None)
    return PackedLinear(weight, input_scale=input_scale, bias=bias, dtype=dtype)


def _take_fp8_linear(name: str, tensors: dict[str, Tensor], dtype: torch.dtype) -> Fp8Linear:
    codes, scale = tensors.pop(name + layout.CODES), tensors.pop(name + layout.FP8_SCALE)
    row_scales = scale.reshape(1, 1).expand(len(codes), 1)
    return Fp8Linear.from_codes(codes, row_scales, tensors.pop(f"{name}.bias", None), dtype)
