"""Find a transformer's weights and config in the shapes that published folders take."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.quant.headers import FETCH_AGAIN, StoredTensor, list_tensors
from cosmos_demo.quant.layout import CODES, GLOBAL_SCALE, WEIGHTS_FILE

_SHARD = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<total>\d{5})\.safetensors")
# The setting that turns each optional head on, and how the names of its tensors begin.
_HEADS = {"action_gen": "action_", "sound_gen": "audio_"}


def transformer_files(folder: Path | str) -> list[Path]:
    """The safetensors files of the transformer in a pipeline folder or a transformer folder."""
    home = _weights_folder(Path(folder))
    if indexed := _indexed_files(home):
        return indexed
    if (home / WEIGHTS_FILE).exists():
        return [home / WEIGHTS_FILE]
    files = _safetensors_in(home)
    _require_every_shard(files)
    return files


def is_packed(folder: Path | str) -> bool:
    """Whether the transformer holds NVFP4 or FP8 weights. Only the files' headers are read."""
    return bool(packing_of(folder))


def packing_of(folder: Path | str) -> str:
    """The form of the transformer's weights: "nvfp4", "fp8", or empty if they are dense."""
    return packing_in(list_tensors(transformer_files(folder)))


def packing_in(stored: Mapping[str, StoredTensor]) -> str:
    if any(name.endswith(GLOBAL_SCALE) for name in stored):
        return "nvfp4"
    weights = (tensor for name, tensor in stored.items() if name.endswith(CODES))
    return "fp8" if any(tensor.dtype == "F8_E4M3" for tensor in weights) else ""


def transformer_config(folder: Path | str) -> dict[str, Any]:
    """Without the heads that it announces and the checkpoint leaves out, as the NVFP4 one does."""
    home = _weights_folder(Path(folder))
    if home.parent.name == "transformer" and not (home / "config.json").exists():
        home = home.parent
    config, stored = read_json(home / "config.json"), list_tensors(transformer_files(folder))
    for switch, prefix in _HEADS.items():
        if config.get(switch) and not any(name.startswith(prefix) for name in stored):
            config[switch] = False
    return config


def read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.", FETCH_AGAIN) from error
    except ValueError as error:
        raise UserError(f"{file} is not valid JSON.", FETCH_AGAIN) from error
    if not isinstance(content, dict):
        raise UserError(f"{file} does not hold a JSON object.", FETCH_AGAIN)
    return content


def _weights_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.", "Give the folder of a Cosmos3 checkpoint.")
    # Weights at the top of a pipeline folder belong to something else.
    outer = folder / "transformer" if (folder / "model_index.json").exists() else folder
    for home in (outer, outer / "transformer", outer / "transformer" / "transformer"):
        if _safetensors_in(home):
            return home
    raise UserError(
        f"{outer} holds no transformer weights in a .safetensors file.",
        "Download the whole checkpoint. Pickled weights (.bin, .pt) are never opened.",
    )


def _safetensors_in(folder: Path) -> list[Path]:
    # macOS leaves a hidden "._name" twin beside each file on a memory stick.
    return sorted(folder.glob("[!.]*.safetensors"))


def _indexed_files(folder: Path) -> list[Path]:
    """What the index lists, or nothing where it is absent or left over from other weights."""
    try:
        names = set(read_json(folder / f"{WEIGHTS_FILE}.index.json")["weight_map"].values())
    except (UserError, KeyError, AttributeError, TypeError):
        return []
    files = [file for file in _safetensors_in(folder) if file.name in names]
    return files if len(files) == len(names) else []


def _require_every_shard(files: list[Path]) -> None:
    for file in files:
        if shard := _SHARD.fullmatch(file.name):
            for number in range(1, int(shard["total"]) + 1):
                name = f"{shard['stem']}-{number:05}-of-{shard['total']}.safetensors"
                if file.with_name(name) not in files:
                    raise UserError(f"{file.with_name(name)} is missing.", FETCH_AGAIN)
