"""Load a checkpoint folder with transformers, and refuse one that is not what it claims."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers

from cosmos_demo.catalog.reasoners import FAMILIES, Shape
from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import check_loaded, reading
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.models.reasoners import internvl_chat
from cosmos_demo.models.reasoners.checkpoint import check_whole, read_json
from cosmos_demo.models.reasoners.quantization import quantization_of
from cosmos_demo.models.reasoners.tensors import read_tensors
from cosmos_demo.quant.headers import read_header
from cosmos_demo.quant.quantized_linears import take_quantized_linears, unreadable

_LONGEST_CONTEXT = max(family.context_tokens for family in FAMILIES.values())


def read_config(label: str, folder: Path) -> Any:
    stored = read_json(label, folder / "config.json")
    with reading(label, "its config.json"):
        if stored.get("model_type") == internvl_chat.MODEL_TYPE:
            return internvl_chat.convert_config(label, stored)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("rope_type") == "dynamic" and text.max_position_embeddings >= _LONGEST_CONTEXT:
        # It changes nothing below that length, yet reads the position back at every token.
        text.rope_parameters = {"rope_type": "default", "rope_theta": rope["rope_theta"]}
    return config


def measure_shape(label: str, folder: Path) -> Shape:
    config = read_config(label, folder)
    with reading(label, "its config.json"), torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config)
    text, vision = config.text_config, config.vision_config
    return Shape(
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        layers=text.num_hidden_layers,
        hidden=text.hidden_size,
        mlp=text.intermediate_size,
        kv_width=model.get_decoder().layers[0].self_attn.k_proj.out_features,
        vision_hidden=vision.hidden_size,
        vision_mlp=vision.intermediate_size,
        layer_parameters=sum(each.weight.numel() for each in layer_linears(model).values()),
        vocabulary=text.vocab_size,
        vision_layers=getattr(vision, "depth", None) or vision.num_hidden_layers,
    )


def layer_linears(model: Any) -> dict[str, torch.nn.Linear]:
    """The Linears that are quantized, by their names under the language model's layers."""
    parts = model.get_decoder().layers.named_modules()
    return {name: part for name, part in parts if isinstance(part, torch.nn.Linear)}


def load_processor(label: str, folder: Path) -> Any:
    check_whole(label, folder)
    with reading(label, "its processor"):
        return transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)


def load_model(label: str, folder: Path, arithmetic: str | None, device: str) -> Any:
    """With no `arithmetic` and on the CPU, the weights stay mapped from their files, unread."""
    files, config = check_whole(label, folder), read_config(label, folder)
    headers = [read_header(path) for path in files if path.suffix == ".safetensors"]
    dtype = TORCH_DTYPES[arithmetic] if arithmetic else "auto"
    if quantization_of(label, folder):
        return _load_quantized(label, folder, files, config, dtype).to(device)
    if any(each.dtype.startswith("F8") for header in headers for each in header.values()):
        raise UserError(
            f"{label} has weights in FP8, but no quantization_config that says how to read them.",
            "Restore the config.json, or the hf_quant_config.json, that it was saved with.",
        )
    return _from_pretrained(label, folder, config, dtype=dtype, device_map=device)


def _load_quantized(label: str, folder: Path, files: list[Path], config: Any, dtype: Any) -> Any:
    """transformers would widen these weights, or drop their scales, so it gets only the rest."""
    dtype = getattr(torch, dtype) if dtype != "auto" else config.dtype or torch.bfloat16
    for holder in (config, config.get_text_config()):
        vars(holder).pop("quantization_config", None)
    with reading(label, "its weights"):
        tensors = read_tensors(files)
        packed = take_quantized_linears(label, tensors, dtype)
    # transformers renames tensors as it loads them. Each packed weight goes in as a view of a
    # single number, which takes no memory and whose address shows where it has ended up.
    by_address = {}
    for name, linear in packed.items():
        size: Any = (linear.out_features, linear.in_features)
        marker = torch.zeros((), dtype=dtype).expand(size)
        tensors[f"{name}.weight"], by_address[marker.data_ptr()] = marker, (name, linear)
    model = _from_pretrained(label, None, config, dtype=dtype, state_dict=tensors)
    for place, dense in list(model.named_modules()):
        if isinstance(dense, torch.nn.Linear) and dense.weight.data_ptr() in by_address:
            model.set_submodule(place, by_address.pop(dense.weight.data_ptr())[1])
    if by_address:
        raise unreadable(label, f"{next(iter(by_address.values()))[0]} is not a Linear layer")
    with suppress(OSError):
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    return model


def _from_pretrained(label: str, folder: Path | None, config: Any, **options: Any) -> Any:
    with reading(label, "its weights"):
        architecture = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
        model, report = architecture.from_pretrained(
            folder,
            config=config,
            # Otherwise a load onto a GPU downloads and runs kernels from the Hub.
            use_kernels=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
    check_loaded(label, report)
    return model.eval()


def end_tokens_of(model: Any) -> frozenset[int]:
    ends = model.generation_config.eos_token_id
    return frozenset([ends] if isinstance(ends, int) else ends or ())
