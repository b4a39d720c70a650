"""Load a checkpoint folder with transformers, and refuse one that is not what it claims."""

from pathlib import Path
from typing import Any

import torch
import transformers

from cosmos_demo.catalog.reasoners import Shape
from cosmos_demo.models.checkpoint_errors import check_loaded, reading
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.models.reasoners.checkpoint import check_whole
from cosmos_demo.quant.headers import read_header


def measure_shape(label: str, folder: Path) -> Shape:
    with reading(label, "its config.json"), torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        model = transformers.AutoModelForImageTextToText.from_config(config)
    text, vision = config.text_config, config.vision_config
    return Shape(
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        layers=text.num_hidden_layers,
        hidden=text.hidden_size,
        mlp=text.intermediate_size,
        kv_width=text.num_key_value_heads * text.head_dim,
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
    for path in check_whole(label, folder):
        if path.suffix == ".safetensors":
            read_header(path)
    with reading(label, "its weights"):
        model, report = transformers.AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=TORCH_DTYPES[arithmetic] if arithmetic else "auto",
            device_map=device,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    check_loaded(label, report)
    return model.eval()


def end_tokens_of(model: Any) -> frozenset[int]:
    ends = model.generation_config.eos_token_id
    return frozenset([ends] if isinstance(ends, int) else ends or ())
