"""Load everything in a pipeline folder but its transformer."""

from pathlib import Path
from typing import Any

import diffusers
import torch
from transformers import AutoTokenizer

from cosmos_demo.models.checkpoint_errors import check_loaded, incomplete, reading
from cosmos_demo.models.generators.checkpoint import INDEX, has_sound
from cosmos_demo.models.generators.distilled import SCHEDULER_CONFIG
from cosmos_demo.quant.files import read_json
from cosmos_demo.quant.headers import read_header

_PIPELINE_FLAGS = ("default_use_system_prompt", "use_native_flow_schedule")


def load_parts(
    label: str, folder: Path, device: torch.device | str, dtype: torch.dtype
) -> dict[str, Any]:
    """The pipeline's arguments. The index is read for its flags alone: its names may be stale."""
    index = read_json(folder / INDEX)
    parts = {flag: index[flag] for flag in _PIPELINE_FLAGS if flag in index}
    with reading(label, "its tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(
            folder / "text_tokenizer", trust_remote_code=False
        )
    if not (tokenizer.chat_template and tokenizer.eos_token):
        raise incomplete(label, "its tokenizer lacks a chat template or an end token")
    if "<|vision_start|>" not in tokenizer.get_added_vocab():
        raise incomplete(label, "its tokenizer has no <|vision_start|> token")
    with reading(label, "its scheduler"):
        config = read_json(folder / SCHEDULER_CONFIG)
        scheduler = diffusers.UniPCMultistepScheduler.from_config(config)
    codecs = {"vae": diffusers.AutoencoderKLWan}
    if has_sound(folder):
        codecs["sound_tokenizer"] = diffusers.Cosmos3AVAEAudioTokenizer
    for name, kind in codecs.items():
        parts[name] = _load_codec(label, kind, folder / name, dtype).to(device)
    return parts | {
        "text_tokenizer": tokenizer,
        "scheduler": scheduler,
        # The app calls its guardrail itself, and so knows whether it ran.
        "enable_safety_checker": False,
    }


def _load_codec(label: str, kind: Any, folder: Path, dtype: torch.dtype) -> Any:
    for file in folder.glob("[!.]*.safetensors"):
        read_header(file)  # Names a file that is cut off, or only a pointer.
    with reading(label, f"its {folder.name}/"):
        codec, report = kind.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, output_loading_info=True
        )
    check_loaded(label, report)
    return codec.eval().requires_grad_(False)
