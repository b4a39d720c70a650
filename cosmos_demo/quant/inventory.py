"""Hold a checkpoint's tensors against those that its model needs, before any is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from torch import nn

from cosmos_demo.errors import UserError
from cosmos_demo.quant import layout
from cosmos_demo.quant.files import packing_in
from cosmos_demo.quant.headers import FETCH_AGAIN, StoredTensor
from cosmos_demo.units import count_of

_FLOATS = ("BF16", "F16", "F32")
_NAMES_SHOWN = 3
_USE_OURS = (
    "Use a dense checkpoint, one of NVIDIA's @fp8 revisions, a weight-only NVFP4 one such as "
    "wfen/Cosmos3-Nano-NVFP4, or one made by `cosmos-demo quantize`."
)
_FOREIGN_ENDINGS = {
    ".weight_packed": "blockwise NVFP4",
    ".weight_block_scale": "blockwise NVFP4",
    ".weight_scale_2": "NVFP4 as exported for inference servers",
    ".input_quantizer._amax": "quantized activations",
    ".pre_quant_scale": "SmoothQuant",
    ".qweight": "AWQ or GPTQ integers",
    ".weight.absmax": "bitsandbytes",
}


@dataclass(frozen=True)
class Expected:
    shape: tuple[int, ...]
    dtypes: tuple[str, ...] = _FLOATS


def check_inventory(model: nn.Module, stored: Mapping[str, StoredTensor]) -> list[str]:
    """Refuse tensors that do not make up `model`. Returns the names of the packed Linears."""
    if packing_in(stored) == "fp8":
        return _check_fp8(model, stored)
    _refuse_other_layouts(stored)
    packed = [
        name
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and _is_stored_packed(name, stored)
    ]
    # A checkpoint may do without either of these, but then for all of its layers.
    unused = [
        ending
        for ending in (layout.LARGEST, layout.INPUT_SCALE)
        if not any(name + ending in stored for name in packed)
    ]
    expected = {
        name: tensor
        for name, tensor in expected_tensors(model, packed).items()
        if not name.endswith(tuple(unused))
    }
    _compare(stored, expected)
    return packed


def _check_fp8(model: nn.Module, stored: Mapping[str, StoredTensor]) -> list[str]:
    """Any Linear may be left dense, but then it must have no scale."""
    linears = (name for name, module in model.named_modules() if isinstance(module, nn.Linear))
    in_fp8 = {name for name, tensor in stored.items() if tensor.dtype == "F8_E4M3"}
    packed = [name for name in linears if name + layout.CODES in in_fp8]
    used = {name: each for name, each in stored.items() if not name.endswith(layout.FP8_UNUSED)}
    expected = expected_tensors(model, ())
    for name in packed:
        expected[name + layout.CODES] = Expected(expected[name + layout.CODES].shape, ("F8_E4M3",))
        expected[name + layout.FP8_SCALE] = Expected(())
    _refuse_other_layouts({name: each for name, each in used.items() if name not in expected})
    _compare(used, expected)
    return packed


def _compare(stored: Mapping[str, StoredTensor], expected: Mapping[str, Expected]) -> None:
    if missing := expected.keys() - stored.keys():
        raise UserError(f"The checkpoint lacks {_listed(missing)}.", FETCH_AGAIN)
    if extra := stored.keys() - expected.keys():
        raise UserError(
            f"The checkpoint's config.json has no place for {_listed(extra)}.",
            "Check that the config and the weights come from the same model.",
        )
    for name, tensor in expected.items():
        _check_form(name, stored[name], tensor)


def expected_tensors(model: nn.Module, packed: Collection[str]) -> dict[str, Expected]:
    """Everything in a checkpoint of the dense `model` that packs the named Linears."""
    expected = {name: Expected(tuple(value.shape)) for name, value in model.state_dict().items()}
    for name in packed:
        rows, columns = expected[name + layout.CODES].shape
        if columns % layout.BLOCK:
            raise UserError(
                f"{name} has {columns} inputs, and NVFP4 needs a multiple of {layout.BLOCK}.",
                "Use this model dense.",
            )
        expected[name + layout.CODES] = Expected((rows, columns // 2), ("U8",))
        expected[name + layout.SCALES] = Expected((rows, columns // layout.BLOCK), ("F8_E4M3",))
        expected[name + layout.GLOBAL_SCALE] = Expected((), ("F32",))
        expected[name + layout.LARGEST] = Expected(())
        expected[name + layout.INPUT_SCALE] = Expected((columns,))
    return expected


def _is_stored_packed(linear: str, stored: Mapping[str, StoredTensor]) -> bool:
    weight = stored.get(linear + layout.CODES)
    return linear + layout.SCALES in stored or (weight is not None and weight.dtype == "U8")


def _refuse_other_layouts(stored: Mapping[str, StoredTensor]) -> None:
    for name, tensor in stored.items():
        if found := _other_layout(name, tensor):
            raise UserError(
                f"The checkpoint has a quantization layout that cannot be read here: {found} "
                f"(see the tensor {name}).",
                _USE_OURS,
            )


def _other_layout(name: str, tensor: StoredTensor) -> str | None:
    if name.endswith(layout.CODES) and tensor.dtype.startswith("F8"):
        return "FP8 beside NVFP4" if tensor.dtype == "F8_E4M3" else f"FP8 as {tensor.dtype}"
    if name.endswith(layout.SCALES) and tensor.dtype == "U8" and len(tensor.shape) == 1:
        return "scales swizzled for TensorRT-LLM"
    return next((kind for end, kind in _FOREIGN_ENDINGS.items() if name.endswith(end)), None)


def _check_form(name: str, found: StoredTensor, expected: Expected) -> None:
    if found.dtype not in expected.dtypes:
        raise UserError(
            f"The tensor {name} holds {found.dtype}, not {' or '.join(expected.dtypes)}.", _USE_OURS
        )
    is_lone_number = expected.shape == () and found.count == 1
    if found.shape != expected.shape and not is_lone_number:
        raise UserError(
            f"The tensor {name} has the shape {list(found.shape)}, not {list(expected.shape)}.",
            "Check that the config and the weights come from the same model.",
        )


def _listed(names: Collection[str]) -> str:
    shown = ", ".join(sorted(names)[:_NAMES_SHOWN])
    rest = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"{count_of(len(names), 'tensor')}: {shown}{rest}"
