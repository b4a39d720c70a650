"""Map a checkpoint's tensors from their files, running none of the code that a pickle may hold."""

import pickle
import zipfile
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import load_file

from cosmos_demo.errors import UserError


def read_tensors(files: Iterable[Path]) -> dict[str, torch.Tensor]:
    tensors: dict[str, torch.Tensor] = {}
    for file in files:
        tensors |= load_file(file) if file.suffix == ".safetensors" else _read_pickle(file)
    return tensors


def _read_pickle(file: Path) -> dict[str, torch.Tensor]:
    try:
        return dict(torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file)))
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{file} is damaged, or holds more than tensors and could run code, so it is not read.",
            "Download it again, or ask its maker for a copy in safetensors.",
        ) from error
