"""From a reasoner's name, Hub id or folder to its catalog row."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmos_demo import hub
from cosmos_demo.catalog import named, with_hub_id
from cosmos_demo.catalog.reasoners import FAMILIES, INTERNVL3, REASONERS, Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import incomplete
from cosmos_demo.models.reasoners import checkpoint
from cosmos_demo.models.reasoners.checkpoint import ADAPTER_CONFIG, read_json
from cosmos_demo.models.reasoners.quantization import MODELOPT_CONFIG, quantization_of
from cosmos_demo.models.reasoners.sources import what_to_copy

Exists = Callable[[str], bool]


def describe(name: str, *, as_base: bool = False) -> Reasoner:
    """The catalog's row for `name`, or one made from the configs of a fine-tune or an adapter."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        folder = path.resolve()
        place, name, exists = str(folder), folder.name, checkpoint.in_folder(folder)
    elif listed := named(name, REASONERS.values()):
        return listed
    elif path.is_file():
        raise UserError(f"{name} is a file.", "Give the folder that holds the model's config.json.")
    else:
        place = with_hub_id(name, REASONERS.values())
        name = hub.short_name(place)
        folder, exists = _fetch_configs(place)
    if not exists(ADAPTER_CONFIG) or checkpoint.has_weights(exists):
        return _whole_model(place, name, folder, exists)
    if as_base:
        raise UserError(f"{name} is itself an adapter.", "Merge it into its own base first.")
    return _adapter(place, name, read_json(name, folder / ADAPTER_CONFIG))


def _fetch_configs(place: str) -> tuple[Path, Exists]:
    try:
        repo = hub.Repo(place)
        for config in {"config.json", ADAPTER_CONFIG, MODELOPT_CONFIG} & repo.sizes.keys():
            repo.fetch_file(config)
    except UserError:
        kinds = (checkpoint.files_at(place, place, ()), checkpoint.adapter_files_at(place, place))
        if not (cached := next(filter(None, (files.find() for files in kinds)), None)):
            raise
        return cached, checkpoint.in_folder(cached)
    return repo.folder, repo.sizes.__contains__


def _adapter(place: str, name: str, config: dict[str, Any]) -> Reasoner:
    change_base = (
        f"Set base_model_name_or_path in its {ADAPTER_CONFIG} to the Hub id or the folder of the "
        "16-bit model that it was trained on."
    )
    if config.get("peft_type") != "LORA":
        raise UserError(
            f"{name} is an adapter of type {config.get('peft_type')!r}, not a LoRA adapter.",
            "Merge it into its base model with PEFT's merge_and_unload, and give that folder.",
        )
    base_name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not base_name:
        raise UserError(f"The LoRA adapter {name} does not name its base model.", change_base)
    if revision and not Path(str(base_name)).is_dir():
        base_name = f"{base_name}@{revision}"
    try:
        base = describe(str(base_name), as_base=True)
    except UserError as error:
        problem = f"The base model of the LoRA adapter {name} cannot be used. {error}"
        raise UserError(problem, f"Or: {change_base}") from error
    if base.packing:
        raise UserError(f"The base model of the LoRA adapter {name} is quantized.", change_base)
    return replace(base, id=place, name=name, gated=False, conversion="lora", base=base)


def _whole_model(place: str, name: str, folder: Path, exists: Exists) -> Reasoner:
    if not exists("config.json"):
        raise incomplete(name, "it has no config.json")
    config = read_json(name, folder / "config.json")
    model_type = str(config.get("model_type"))
    original_internvl = model_type == "internvl_chat"
    family = INTERNVL3 if original_internvl else FAMILIES.get(model_type)
    if family is None:
        raise UserError(
            f"{name} is of type {config.get('model_type')!r}, which this app cannot run.",
            f"Use a model of one of these types: {', '.join(FAMILIES)}.",
        )
    method, packing = quantization_of(name, folder) or ("", "")
    from cosmos_demo.models.reasoners.weights import measure_shape

    shape = measure_shape(name, folder)
    model = Reasoner(place, name, family, shape, packing=packing, quant_method=method)
    if original_internvl:
        return replace(model, conversion="internvl_chat")
    if any(part.lacking(exists) for part in checkpoint.PROCESSOR):
        return replace(model, conversion="links", base=_base_of(model, exists))
    # transformers would apply an adapter that was left in a merged folder a second time.
    return replace(model, conversion="links") if exists(ADAPTER_CONFIG) else model


def _base_of(model: Reasoner, exists: Exists) -> Reasoner:
    """The listed model with the same architecture and sizes. A merged folder does not name it."""
    for row in REASONERS.values():
        # A head that shares the embeddings' weights changes the count of parameters.
        same_sizes = replace(row.shape, parameters=0) == replace(model.shape, parameters=0)
        if row.family is model.family and same_sizes:
            return row
    raise UserError(
        f"{model.name} has no whole processor of its own, and its base model is not known.",
        what_to_copy(model.name, exists, "the model that it was made from"),
    )
