"""List the tensors in safetensors files without reading them, and refuse damaged files."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from cosmos_demo.errors import UserError

FETCH_AGAIN = (
    "Copy the checkpoint again. For a model from the Hub, run `hf cache rm model/ID`, and it is "
    "downloaded afresh."
)
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class StoredTensor:
    file: Path
    dtype: str  # As safetensors spells it: "BF16", "U8", "F8_E4M3".
    shape: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.shape)


def list_tensors(files: Iterable[Path]) -> dict[str, StoredTensor]:
    tensors: dict[str, StoredTensor] = {}
    for file in files:
        for name, tensor in read_header(file).items():
            if name in tensors:
                raise UserError(
                    f"The tensor {name} is in both {tensors[name].file} and {file.name}.",
                    "Remove the file that does not belong to this checkpoint.",
                )
            tensors[name] = tensor
    return tensors


def read_header(file: Path) -> dict[str, StoredTensor]:
    """The tensors of one file, or a `UserError` if the file does not hold them whole."""
    try:
        with file.open("rb") as stream:
            if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise UserError(
                    f"{file} is a Git LFS pointer, not the weights.",
                    "Install Git LFS and run `git lfs pull` in that folder.",
                )
        with safe_open(file, "numpy") as opened:
            parts = {name: opened.get_slice(name) for name in opened.offset_keys()}
            return {
                name: StoredTensor(file, part.get_dtype(), tuple(part.get_shape()))
                for name, part in parts.items()
            }
    except OSError as error:
        raise UserError(
            f"{file} cannot be read: {error.strerror or error}.", FETCH_AGAIN
        ) from error
    except SafetensorError as error:
        raise UserError(
            f"{file} is cut off or damaged, or is not a safetensors file.", FETCH_AGAIN
        ) from error
