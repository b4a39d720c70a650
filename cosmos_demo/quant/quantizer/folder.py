"""The folder that a quantized pipeline is written to, and what is carried over into it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from cosmos_demo.errors import UserError
from cosmos_demo.quant.files import read_json
from cosmos_demo.quant.headers import FETCH_AGAIN, read_header
from cosmos_demo.quant.writing import write_json
from cosmos_demo.storage import atomically

_REQUIRED = ("vae", "text_tokenizer", "scheduler")
_OPTIONAL = ("sound_tokenizer",)
_WITH_WEIGHTS = ("vae", "sound_tokenizer")
# A list of what is safe, since a pickle can have any ending.
_DATA_ENDINGS = (".safetensors", ".json", ".txt", ".jinja", ".model")
_LEGAL_NAMES = ("LICENSE", "LICENCE", "NOTICE")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out`, which becomes `out` only if the block finishes."""
    with atomically(out) as draft:
        draft.mkdir()
        try:
            yield draft
        except SafetensorError as error:  # Its way to say that the disk is full.
            raise OSError(error) from error


def companion_files(source: Path) -> list[Path]:
    """What the quantized pipeline takes over unchanged."""
    files = [
        file
        for file in source.iterdir()
        if file.is_file() and file.name.upper().startswith(_LEGAL_NAMES)
    ]
    for part in (*_REQUIRED, *(part for part in _OPTIONAL if (source / part).is_dir())):
        found = [file for file in (source / part).glob("[!.]*") if file.suffix in _DATA_ENDINGS]
        if not found:
            raise UserError(f"{source / part} is missing or empty.", FETCH_AGAIN)
        weights = [file for file in found if file.suffix == ".safetensors"]
        if part in _WITH_WEIGHTS and not any(read_header(file) for file in weights):
            raise UserError(
                f"{source / part} holds no weights in a .safetensors file.",
                "Save it as safetensors. Pickled weights (.bin, .pt) are never opened.",
            )
        files += found
    return files


def copy_companions(source: Path, files: Sequence[Path], folder: Path) -> None:
    for file in files:
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)


def write_index(source: Path, folder: Path) -> None:
    """The original's index, less the components that `folder` does not have."""
    index = {
        key: value
        for key, value in read_json(source / "model_index.json").items()
        if not isinstance(value, list) or (folder / key).is_dir()
    }
    write_json(folder / "model_index.json", index | {"_class_name": "Cosmos3OmniPipeline"})
