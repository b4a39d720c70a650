"""Tell from its configs whether a reasoner is stored quantized, and in a form that can be read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.checkpoint import read_json

# Older ModelOpt exports describe themselves only here.
MODELOPT_CONFIG = "hf_quant_config.json"
_MODELOPT = {
    "FP8": "fp8",
    "FP8_PER_CHANNEL_PER_TOKEN": "fp8",
    "NVFP4": "nvfp4",
    "NVFP4_AWQ": "nvfp4",
    "W4A16_NVFP4": "nvfp4",
    "W4A16_AWQ": "int4",
}
# By the type, the bits and the strategy of the weights.
_COMPRESSED_TENSORS = {
    ("float", 8, "tensor"): "fp8",
    ("float", 8, "channel"): "fp8",
    ("float", 4, "tensor_group"): "nvfp4",
    ("int", 4, "group"): "int4",
    ("int", 4, "channel"): "int4",
}


class Quantization(NamedTuple):
    method: str
    packing: str


def quantization_of(label: str, folder: Path) -> Quantization | None:
    """Raises a `UserError` for a form that the app would misread."""
    settings = stored_settings(read_json(label, folder / "config.json"))
    if not settings and (folder / MODELOPT_CONFIG).is_file():
        settings = read_json(label, folder / MODELOPT_CONFIG).get("quantization")
    if not settings:
        return None
    try:
        method, form, packing = _recognize(settings)
    except (AttributeError, KeyError, TypeError):
        method, form, packing = "settings that cannot be read", "", None
    if packing is None:
        raise UserError(
            f"{label} is quantized with {f'{method} {form}'.strip()}, which this app cannot read.",
            "It reads FP8, NVFP4 and W4A16 from compressed-tensors or ModelOpt, and 4-bit AWQ. "
            "Or give the 16-bit checkpoint, which --precision packs as it loads.",
        )
    return Quantization(method, packing)


def stored_settings(config: Mapping[str, Any]) -> Any:
    """The original InternVL keeps them with its language model's config."""
    holders = (config, config.get("llm_config"), config.get("text_config"))
    found = (each.get("quantization_config") for each in holders if isinstance(each, dict))
    return next(filter(None, found), None)


def _recognize(settings: Mapping[str, Any]) -> tuple[str, str, str | None]:
    """The method, the form within it, and the packing if the form is known."""
    method = str(settings.get("quant_method") or ("modelopt" if "quant_algo" in settings else None))
    if method == "modelopt":
        form = str(settings.get("quant_algo"))
        return method, form, _MODELOPT.get(form)
    if method == "awq":
        form = f"{settings.get('bits', 4)}-bit {settings.get('version', 'gemm')}".lower()
        return method, form, "int4" if form == "4-bit gemm" else None
    if method != "compressed-tensors":
        return f"the method {method!r}", "", None
    if settings.get("transform_config"):
        return method, "and rotated weights", None
    weights = [group["weights"] for group in settings["config_groups"].values()]
    forms = sorted({(each["type"], each["num_bits"], each["strategy"]) for each in weights})
    packings = {_COMPRESSED_TENSORS.get(form) for form in forms}
    named = " and ".join(f"{bits}-bit {kind} by {strategy}" for kind, bits, strategy in forms)
    # Of a mixture, the widest decides the memory.
    widest = next((each for each in ("fp8", "nvfp4", "int4") if each in packings), None)
    return method, f"as {named}", None if None in packings else widest
