"""Make packed layers from Linears as compressed-tensors, ModelOpt and AWQ store them."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from cosmos_demo.errors import UserError
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.int4 import Int4Linear, nibbles
from cosmos_demo.quant.layout import BLOCK
from cosmos_demo.quant.linear import PackedLinear
from cosmos_demo.quant.weight import PackedWeight

Parts = dict[str, Tensor]

# They quantize activations and the KV cache, which stay in 16 bits here.
_UNUSED = ("input_scale", "input_global_scale", "output_scale", "k_scale", "v_scale")
# Where AWQ put each of the eight columns that share an int32.
_AWQ_ORDER = [0, 4, 1, 5, 2, 6, 3, 7]
_MIDDLE_CODE = 8


def unreadable(label: str, cause: str) -> UserError:
    return UserError(
        f"{label} is quantized in a way that this app cannot read: {cause}.",
        "Give the 16-bit checkpoint that it was made from, which --precision packs as it loads.",
    )


def take_quantized_linears(label: str, tensors: Parts, dtype: torch.dtype) -> dict[str, nn.Module]:
    """Each quantized Linear by its name. Its tensors leave `tensors`, except for its bias."""
    modules: dict[str, Parts] = defaultdict(dict)
    for key, tensor in tensors.items():
        name, _, part = key.rpartition(".")
        modules[name][part] = tensor
    linears = {}
    for name, parts in modules.items():
        if not _is_quantized(parts):
            continue
        for part in parts.keys() - {"bias"}:
            del tensors[f"{name}.{part}"]
        try:
            linears[name] = _linear(parts, dtype)
        except KeyError as missing:
            raise unreadable(label, f"{name} has no {missing.args[0]}") from None
        except ValueError as error:
            raise unreadable(label, f"{name} {error}") from None
        if unknown := sorted(parts.keys() - _UNUSED):
            raise unreadable(label, f"{name} has a {unknown[0]}")
    return linears


def _is_quantized(parts: Parts) -> bool:
    narrow = "weight" in parts and parts["weight"].element_size() == 1
    return narrow or "qweight" in parts or "weight_packed" in parts


def _linear(parts: Parts, dtype: torch.dtype) -> nn.Module:
    """It takes from `parts` all that it understands."""
    bias = parts.pop("bias", None)
    codes = parts.pop(
        next(name for name in ("qweight", "weight_packed", "weight") if name in parts)
    )
    if codes.dtype == torch.float8_e4m3fn:
        scales = parts.pop("weight_scale").float().reshape(-1, 1)
        if len(scales) not in (1, len(codes)):
            raise ValueError("has FP8 scales for blocks, not for rows")
        return Fp8Linear.from_codes(codes, scales.expand(len(codes), 1).clone(), bias, dtype)
    input_scale = parts.pop("pre_quant_scale", None)
    if "weight_scale" in parts and parts["weight_scale"].dtype == torch.float8_e4m3fn:
        return PackedLinear(_nvfp4(codes, parts), input_scale=input_scale, bias=bias, dtype=dtype)
    codes, zeros, scales = _int4(codes, parts)
    if len(scales) != len(codes) or codes.shape[1] % scales.shape[1] or zeros.shape != scales.shape:
        raise ValueError("has scales that do not fit its 4-bit weight")
    return Int4Linear(codes, zeros, scales, input_scale=input_scale, bias=bias, dtype=dtype)


def _nvfp4(codes: Tensor, parts: Parts) -> PackedWeight:
    scales = parts.pop("weight_scale").view(torch.uint8)
    if codes.dtype != torch.uint8 or scales.shape != (len(codes), codes.shape[1] * 2 // BLOCK):
        raise ValueError("has scales that do not fit NVFP4")
    # compressed-tensors divides by its global scale, and ModelOpt multiplies.
    if "weight_global_scale" in parts:
        global_scale = 1 / parts.pop("weight_global_scale").float()
    else:
        global_scale = parts.pop("weight_scale_2").float()
    return PackedWeight(codes, scales, global_scale.reshape(()))


def _int4(packed: Tensor, parts: Parts) -> tuple[Tensor, Tensor, Tensor]:
    """Codes, zeros and scales, each with a row for every output."""
    if "scales" in parts or "qzeros" in parts:  # AWQ
        codes, zeros = (
            nibbles(each).unflatten(1, (-1, 8))[..., _AWQ_ORDER].flatten(1).T
            for each in (packed, parts.pop("qzeros"))
        )
        return codes, zeros, parts.pop("scales").T
    scales = parts.pop("weight_scale")
    zeros = torch.full(scales.shape, _MIDDLE_CODE, dtype=torch.uint8)
    if packed.dtype == torch.uint8:  # ModelOpt: signed, and two rows to a byte.
        return nibbles(packed.T).T ^ _MIDDLE_CODE, zeros, scales
    if packed.dtype != torch.int32:
        raise ValueError(f"has weights in {packed.dtype}")
    rows, columns = parts.pop("weight_shape").tolist()
    if "weight_zero_point" in parts:
        zeros = nibbles(parts.pop("weight_zero_point").T).T[:rows]
    return nibbles(packed)[:, :columns], zeros, scales
