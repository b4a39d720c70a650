"""Find a reasoner's files, in a folder or on the Hub, and nothing that it does not need."""

import json
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from cosmos_demo import hub
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.models.checkpoint_errors import incomplete

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
# A whole checkpoint has at least one file of each group.
_GROUPS = (
    ("config.json",),
    ("tokenizer.json", "vocab.json"),
    ("tokenizer_config.json",),
    ("preprocessor_config.json", "processor_config.json"),
    ("chat_template.jinja", "chat_template.json"),
)
_OPTIONAL = (
    "added_tokens.json",
    "generation_config.json",
    "merges.txt",
    "special_tokens_map.json",
    "video_preprocessor_config.json",
)


def files(model: Reasoner) -> hub.Files:
    return files_at(model.id, model.name)


def obstacle(model: Reasoner, seconds: float) -> str:
    """Why it is not at hand and cannot be downloaded, or "" if it can. It answers in `seconds`."""
    if files(model).find():
        return ""
    if model.gated and not hub.has_token():
        return "it needs a Hugging Face token"
    # In 16 bits, and half as much again for what a backend makes of it.
    return hub.download_obstacle(model.id, 3 * model.shape.parameters, seconds)


def files_at(place: str, name: str) -> hub.Files:
    whole, needed = partial(check_whole, name), partial(_needed_files, name)
    return hub.Files(place, name, whole, needed, settled=place in REASONERS)


def _needed_files(label: str, repo: hub.Repo) -> list[str]:
    # A gated repo lists its files to anyone; this is the first request that it refuses.
    repo.fetch_file("config.json")
    names = [name for group in (*_GROUPS, _OPTIONAL) for name in group if name in repo.sizes]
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


def check_whole(label: str, folder: Path) -> list[Path]:
    """The weight files in `folder`, or a `UserError` that names what it lacks."""
    for group in _GROUPS:
        if not any((folder / name).is_file() for name in group):
            raise incomplete(label, f"it has no {' or '.join(group)}")
    names = _weight_files(label, lambda name: (folder / name).is_file(), folder.joinpath)
    return [folder / name for name in names if not name.endswith(".json")]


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
