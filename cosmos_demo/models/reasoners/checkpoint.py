"""Find a reasoner's files, in a folder or on the Hub, and nothing that it does not need."""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from cosmos_demo import hub
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.models.checkpoint_errors import incomplete

ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_CONFIGS = ("config.json", "generation_config.json", "hf_quant_config.json")
_SAMPLES, _SAMPLE_BYTES = 2048, 2**14


class Part(NamedTuple):
    """A part of a processor. It is there if it has one file of each group."""

    groups: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*chain(*self.groups), *self.optional)

    def lacking(self, exists: Callable[[str], bool]) -> list[str]:
        return [" or ".join(group) for group in self.groups if not any(map(exists, group))]


TOKENIZER = Part(
    (("tokenizer.json", "vocab.json"), ("tokenizer_config.json",)),
    ("added_tokens.json", "merges.txt", "special_tokens_map.json"),
)
PROCESSOR = (
    TOKENIZER,
    Part(
        (("preprocessor_config.json", "processor_config.json"),),
        ("video_preprocessor_config.json",),
    ),
    Part((("chat_template.jinja", "chat_template.json"),)),
)


def files_at(place: str, name: str, parts: Sequence[Part] = PROCESSOR) -> hub.Files:
    """The weights, with whatever there is of a processor. Only `parts` of it must be there."""
    whole, needed = partial(check_whole, name, parts=parts), partial(_needed_files, name)
    return hub.Files(place, name, whole, needed, settled=place in REASONERS)


def processor_files_at(place: str, name: str) -> hub.Files:
    whole = partial(_check_parts, name, parts=PROCESSOR)
    return hub.Files(place, name, whole, _processor_files, settled=place in REASONERS)


def adapter_files_at(place: str, name: str) -> hub.Files:
    adapter = Part(((ADAPTER_CONFIG,), _ADAPTER_WEIGHTS))

    def needed(repo: hub.Repo) -> list[str]:
        return _processor_files(repo) + [file for file in adapter.names if file in repo.sizes]

    whole = partial(_check_parts, name, parts=[adapter])
    return hub.Files(place, name, whole, needed, settled=False)


def has_weights(exists: Callable[[str], bool]) -> bool:
    return any(exists(name) or exists(f"{name}.index.json") for name in _WEIGHTS)


def in_folder(folder: Path) -> Callable[[str], bool]:
    return lambda name: (folder / name).is_file()


def model_files(label: str, folder: Path) -> list[str]:
    """The names of the weights and configs in `folder`, without the processor's files."""
    exists = in_folder(folder)
    return [*filter(exists, _CONFIGS), *_weight_files(label, exists, folder.joinpath)]


def weights_digest(model: Reasoner) -> str | None:
    """For a model in a folder: it changes with training, but not with copying.

    It reads 32 MB of each file, spread closely enough to meet every large matrix.
    """
    folder, digest = Path(model.id), hashlib.sha256()
    if model.server or not folder.is_absolute():
        return None
    settings = {*_CONFIGS, ADAPTER_CONFIG, *chain(*(part.names for part in PROCESSOR))}
    for file in sorted([*folder.glob("*"), *folder.glob("transformer/*")]):
        if file.suffix in (".safetensors", ".bin") or file.name in settings:
            # Loading the model says what is wrong with a file.
            with suppress(OSError), file.open("rb") as opened:
                size = file.stat().st_size
                for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
                    opened.seek(start)
                    digest.update(opened.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _processor_files(repo: hub.Repo) -> list[str]:
    return [name for part in PROCESSOR for name in part.names if name in repo.sizes]


def _needed_files(label: str, repo: hub.Repo) -> list[str]:
    # A gated repo lists its files to anyone; this is the first request that it refuses.
    repo.fetch_file("config.json")
    names = [name for name in _CONFIGS if name in repo.sizes] + _processor_files(repo)
    weights = _weight_files(label, repo.sizes.__contains__, repo.fetch_file)
    return names + sorted(weights, key=repo.sizes.__getitem__)


def _weight_files(
    label: str, exists: Callable[[str], bool], locate: Callable[[str], Path]
) -> list[str]:
    """The files that hold the reasoner. In a Cosmos3 repo its index points into subfolders."""
    for single in _WEIGHTS:
        if exists(single):
            return [single]
        if exists(index := f"{single}.index.json"):
            shards = _shards(label, read_json(label, locate(index)).get("weight_map"))
            if missing := [shard for shard in shards if not exists(shard)]:
                raise incomplete(label, f"{missing[0]} is missing")
            return [index, *shards]
    raise incomplete(label, "it has no model.safetensors, and no index of shards")


def check_whole(label: str, folder: Path, parts: Sequence[Part] = PROCESSOR) -> list[Path]:
    """The weight files in `folder`, or a `UserError` that names what it lacks."""
    _check_parts(label, folder, [Part((("config.json",),)), *parts])
    return [folder / name for name in model_files(label, folder) if not name.endswith(".json")]


def _check_parts(label: str, folder: Path, parts: Sequence[Part]) -> None:
    for part in parts:
        if lacking := part.lacking(in_folder(folder)):
            raise incomplete(label, f"it has no {lacking[0]}")


def _shards(label: str, weight_map: Any) -> Collection[str]:
    if not isinstance(weight_map, dict) or not weight_map:
        raise incomplete(label, "its index lists no weights")
    shards = sorted(set(map(str, weight_map.values())))
    for shard in map(PurePosixPath, shards):
        if shard.is_absolute() or ".." in shard.parts:
            raise incomplete(label, f"its index points outside its folder, to {shard}")
    return shards


def read_json(label: str, path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise incomplete(label, f"{path.name} cannot be read ({error})") from error
    if not isinstance(content, dict):
        raise incomplete(label, f"{path.name} is not a JSON object")
    return content
