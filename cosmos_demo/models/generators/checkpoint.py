"""Find a generator's files, in a folder or on the Hub, and nothing that it does not need."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from cosmos_demo import hub
from cosmos_demo.catalog import named
from cosmos_demo.catalog.generators import ALL_GENERATORS, Generator, GeneratorShape
from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import incomplete
from cosmos_demo.models.generators.distilled import (
    MODULAR_INDEX,
    SCHEDULER_CONFIG,
    Distillation,
    distillation_in,
    distillation_of,
)
from cosmos_demo.quant.files import packing_of, read_json, transformer_config, transformer_files
from cosmos_demo.quant.layout import WEIGHTS_FILE

INDEX = "model_index.json"
_CODECS = ("vae", "sound_tokenizer")
_REQUIRED = (
    INDEX,
    SCHEDULER_CONFIG,
    "text_tokenizer/tokenizer_config.json",
    "vae/config.json",
)
_TEXT_SUFFIXES = (".json", ".jinja", ".txt")
# Packed, a weight takes a byte at most. Dense, it takes 2 or more.
_MOST_BYTES_A_PACKED_WEIGHT = 1.5


def describe(name: str) -> Generator:
    """The catalog's row for `name`, or one made from the configs of a fine-tune."""
    path = Path(name).expanduser()
    listed = named(name, ALL_GENERATORS.values())
    if name and path.is_dir() and (listed is None or (path / INDEX).exists()):
        path = path.resolve()
        return replace(_describe_folder(str(path), path.name, path), folder=path)
    if listed:
        return listed
    if path.is_file():
        raise UserError(f"{name} is a file.", f"Give the folder that holds the model's {INDEX}.")
    short_name = hub.short_name(name)
    try:
        repo = hub.Repo(name)
    except UserError:
        if cached := _files(name, short_name).find():
            return _describe_folder(name, short_name, cached)
        raise
    return _describe_repo(repo, short_name)


def files(model: Generator) -> hub.Files:
    return _files(str(model.folder or model.id), model.name)


def check_whole(label: str, folder: Path) -> None:
    _check_required(label, {name for name in _REQUIRED if (folder / name).is_file()})
    transformer_files(folder)


def has_sound(folder: Path) -> bool:
    """A checkpoint may list its sound tokenizer, and yet leave it out."""
    part = folder / "sound_tokenizer"
    present = (part / "config.json").is_file() and any(part.glob("*.safetensors"))
    return present and bool(transformer_config(folder).get("sound_gen"))


def _files(place: str, name: str) -> hub.Files:
    whole, needed = partial(check_whole, name), partial(_needed_files, name)
    return hub.Files(place, name, whole, needed, settled=place in ALL_GENERATORS)


def _check_required(label: str, present: set[str]) -> None:
    if INDEX not in present:
        raise UserError(
            f"{label} is not a Cosmos3 generator: it has no {INDEX}.",
            "Give the folder or repo with transformer/, vae/, text_tokenizer/ and scheduler/.",
        )
    if missing := [name for name in _REQUIRED if name not in present]:
        raise incomplete(label, f"{missing[0]} is missing")


def _needed_files(label: str, repo: hub.Repo) -> list[str]:
    _check_required(label, set(repo.sizes))
    config, weights = _transformer_files(label, repo)
    # A gated repo lists its files to anyone; this is the first request that it refuses.
    repo.fetch_file(config)
    settings = [
        name
        for part in ("scheduler", "text_tokenizer", *_CODECS)
        for name in _in(part, repo.sizes)
        if name.endswith(_TEXT_SUFFIXES)
    ]
    settings += {MODULAR_INDEX} & repo.sizes.keys()
    codecs = [name for part in _CODECS for name in _weights_in(part, repo)]
    # The index comes last, so that a snapshot that has it has everything.
    return list(dict.fromkeys([config, *settings, *codecs, *weights, INDEX]))


def _transformer_files(label: str, repo: hub.Repo) -> tuple[str, list[str]]:
    for folder in ("transformer", "transformer/transformer"):
        configs = {f"{folder}/config.json", "transformer/config.json"} & repo.sizes.keys()
        if configs and (weights := _weights_in(folder, repo)):
            return max(configs, key=len), weights
    raise incomplete(label, "transformer/ lacks its config.json or its .safetensors weights")


def _weights_in(folder: str, repo: hub.Repo) -> list[str]:
    index, single = f"{folder}/{WEIGHTS_FILE}.index.json", f"{folder}/{WEIGHTS_FILE}"
    if index in repo.sizes:
        path = repo.fetch_file(index)
        with suppress(UserError, KeyError, AttributeError):
            shards = {f"{folder}/{name}" for name in read_json(path)["weight_map"].values()}
            if shards and shards <= repo.sizes.keys():
                return [index, *sorted(shards)]
    if single in repo.sizes:
        return [single]
    return [name for name in _in(folder, repo.sizes) if name.endswith(".safetensors")]


def _in(folder: str, names: Mapping[str, int]) -> list[str]:
    return [name for name in names if PurePosixPath(name).parent.as_posix() == folder]


def _describe_folder(model_id: str, name: str, folder: Path) -> Generator:
    check_whole(name, folder)
    codecs = (file for part in _CODECS for file in (folder / part).glob("*.safetensors"))
    codec_bytes = sum(file.stat().st_size for file in codecs if file.exists())
    vae = read_json(folder / "vae" / "config.json")
    config = transformer_config(folder)
    shape = _shape(name, config, vae, codec_bytes)
    distillation = distillation_in(name, folder)
    row = _row(model_id, name, shape, packing_of(folder), has_sound(folder), distillation)
    return replace(row, actions=bool(config.get("action_gen")))


def _describe_repo(repo: hub.Repo, name: str) -> Generator:
    _check_required(name, set(repo.sizes))
    config_file, weights = _transformer_files(name, repo)
    config, vae = (read_json(repo.fetch_file(file)) for file in (config_file, "vae/config.json"))
    codec_bytes = sum(repo.sizes[file] for part in _CODECS for file in _weights_in(part, repo))
    shape = _shape(name, config, vae, codec_bytes)
    parameters = 2 * (shape.tower_parameters + shape.vocabulary * shape.hidden)
    packed = sum(repo.sizes[file] for file in weights) < parameters * _MOST_BYTES_A_PACKED_WEIGHT
    sound = bool(config.get("sound_gen")) and bool(_weights_in("sound_tokenizer", repo))
    index = read_json(repo.fetch_file(MODULAR_INDEX)) if MODULAR_INDEX in repo.sizes else {}
    distillation = distillation_of(name, read_json(repo.fetch_file(SCHEDULER_CONFIG)), index)
    packing = "fp8" if _announces_fp8(config) else "nvfp4" if packed else ""
    row = _row(repo.id, name, shape, packing, sound, distillation)
    return replace(row, actions=bool(config.get("action_gen")))


def _announces_fp8(config: Mapping[str, object]) -> bool:
    quantization = config.get("quantization_config")
    return isinstance(quantization, dict) and quantization.get("quant_algo") == "FP8"


def _shape(
    label: str, config: Mapping[str, object], vae: Mapping[str, object], codec_bytes: int
) -> GeneratorShape:
    from cosmos_demo.quant.skeleton import build_skeleton

    # A config may leave out whatever has the class's default, or belongs to a missing head.
    full = build_skeleton({**config, "action_gen": False, "sound_gen": False}).config
    width = vae.get("decoder_base_dim") or vae.get("base_dim")
    if not isinstance(width, int):
        raise incomplete(label, "vae/config.json does not describe a Wan VAE")
    return GeneratorShape(
        layers=full.num_hidden_layers,
        hidden=full.hidden_size,
        mlp=full.intermediate_size,
        mlp_matrices=3 if full.hidden_act == "silu" else 2,
        query_width=full.num_attention_heads * full.head_dim,
        kv_width=full.num_key_value_heads * full.head_dim,
        vocabulary=full.vocab_size,
        decoder_width=width,
        codec_parameters=codec_bytes // 2,
    )


def _row(
    model_id: str,
    name: str,
    shape: GeneratorShape,
    packing: str,
    sound: bool,
    distillation: Distillation | None,
) -> Generator:
    """Copy the capabilities of the listed model with this shape, or else this kind of MLP."""

    def likeness(row: Generator) -> tuple[bool, bool]:
        same = replace(row.shape, codec_parameters=shape.codec_parameters) == shape
        return same, row.shape.mlp_matrices == shape.mlp_matrices

    # The first of equals wins, and a general model is listed before any that is tuned from it.
    capabilities = max(ALL_GENERATORS.values(), key=likeness).capabilities
    if distillation:
        capabilities, sound = capabilities.distilled_to(len(distillation.sigmas)), False
    return Generator(
        model_id, name, capabilities, shape, bool(packing), sound, fp8=packing == "fp8"
    )
