"""Everything that can be refused before the long work of quantizing starts."""

import os
import shutil
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from cosmos_demo.errors import UserError
from cosmos_demo.quant import layout
from cosmos_demo.quant.files import packing_of
from cosmos_demo.quant.headers import StoredTensor
from cosmos_demo.recipe import FRAME_STEP, SIZE_STEP
from cosmos_demo.units import format_bytes

_BF16_BYTES = 2
# An estimate of activations and of the copies that the search makes of one layer.
_WORKING_SHARE, _WORKING_FLOOR = 0.15, 250_000_000


def check_extra() -> None:
    if find_spec("modelopt") is None:
        raise UserError(
            "Quantizing needs nvidia-modelopt, which is not installed.",
            "Install it with `pip install -e '.[quantize]'` in the app's folder.",
        )


def check_settings(prompts: Sequence[str], size: tuple[int, int], frames: int, steps: int) -> None:
    if len(set(prompts)) < 2:
        raise UserError(
            "Quantizing needs at least two different prompts.",
            "The last one is kept out of calibration, to measure the error on.",
        )
    if any(side < SIZE_STEP or side % SIZE_STEP for side in size):
        raise UserError(
            f"The model cannot generate at {size[0]}×{size[1]}.",
            f"Make both sides multiples of {SIZE_STEP}.",
        )
    if frames < 1 or frames % FRAME_STEP != 1:
        raise UserError(f"The model cannot generate {frames} frames.", "Use 1, 5, 9, 13 and so on.")
    if steps < 1:
        raise UserError(f"Calibration cannot take {steps} steps.", "Use 1 or more.")


def check_source(source: Path) -> None:
    if not (source / "model_index.json").is_file():
        raise UserError(
            f"{source} is not a pipeline folder: it has no model_index.json.",
            "Give the folder that holds transformer/, vae/, text_tokenizer/ and scheduler/.",
        )
    if packing := packing_of(source):
        problem = f"{source} is already in {packing.upper()}."
        raise UserError(problem, "Use it as it is, or give a dense model.")


def check_out(source: Path | None, out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder.", "Choose a new folder.")
    if source and out.is_relative_to(source.resolve()):
        raise UserError(f"{out} is inside the original checkpoint.", "Choose a folder outside it.")
    if os.path.ismount(out):
        raise UserError(f"{out} is a mount point.", "Name a new folder inside it.")


def usable_device(name: str) -> torch.device:
    try:
        # Packing needs FP8, which Apple's GPU refuses with a TypeError.
        return torch.empty(0, device=name, dtype=torch.float8_e4m3fn).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise UserError(f"The device {name} cannot be used here.", "Use the CPU.") from error


def check_room(
    stored: Mapping[str, StoredTensor], other_bytes: int, folder: Path, device: torch.device
) -> None:
    """`other_bytes` is the size of the pipeline without its transformer."""
    packed = sum(_bytes_when_packed(name, tensor) for name, tensor in stored.items())
    dense = sum(tensor.count for tensor in stored.values()) * _BF16_BYTES
    working = (dense + other_bytes) * (1 + _WORKING_SHARE) + _WORKING_FLOOR
    free_disk = shutil.disk_usage(folder).free
    _require("disk space", packed + other_bytes, free_disk, "Free some, or write to another disk.")
    if device.type == "cuda":
        free_gpu = torch.cuda.mem_get_info(device)[0]
        _require("GPU memory", working, free_gpu, "Use a larger GPU, or the CPU.")
        working = 0
    free_memory = psutil.virtual_memory().available
    _require("memory", working + packed, free_memory, "Use a machine with more.")


def _bytes_when_packed(name: str, tensor: StoredTensor) -> float:
    is_packed_weight = len(tensor.shape) == 2 and layout.is_quantized(name.rpartition(".")[0])
    return tensor.count * (layout.BYTES_A_WEIGHT if is_packed_weight else _BF16_BYTES)


def _require(resource: str, needed: float, free: int, remedy: str) -> None:
    if needed > free:
        raise UserError(
            f"Quantizing this model needs about {format_bytes(needed)} of {resource}, "
            f"and {format_bytes(free)} is free.",
            remedy,
        )
