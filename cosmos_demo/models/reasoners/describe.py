"""From a reasoner's name, Hub id or folder to its catalog row."""

from pathlib import Path

from cosmos_demo import hub
from cosmos_demo.catalog import named
from cosmos_demo.catalog.reasoners import FAMILIES, REASONERS, Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import incomplete
from cosmos_demo.models.reasoners.checkpoint import files_at, read_json


def describe(name: str) -> Reasoner:
    """The catalog's row for `name`, or one made from the config of a fine-tune."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        path = path.resolve()
        return _from_config(str(path), path.name, path)
    if listed := named(name, REASONERS.values()):
        return listed
    if path.is_file():
        raise UserError(f"{name} is a file.", "Give the folder that holds the model's config.json.")
    try:
        repo = hub.Repo(name)
        folder = repo.folder
        for config in {"config.json", "adapter_config.json"} & repo.sizes.keys():
            repo.fetch_file(config)
    except UserError:
        if not (cached := files_at(name, name).find()):
            raise
        folder = cached
    return _from_config(name, name.rpartition("/")[2], folder)


def _from_config(model_id: str, name: str, folder: Path) -> Reasoner:
    if not (folder / "config.json").is_file():
        if (folder / "adapter_config.json").is_file():
            raise UserError(
                f"{name} is a LoRA adapter, not a whole model.",
                "Merge it into its base model with PEFT's merge_and_unload, and give that folder.",
            )
        raise incomplete(name, "it has no config.json")
    config = read_json(name, folder / "config.json")
    family = FAMILIES.get(str(config.get("model_type")))
    if family is None:
        raise UserError(
            f"{name} is of type {config.get('model_type')!r}, which this app cannot run.",
            f"Use a model of one of these types: {', '.join(FAMILIES)}.",
        )
    if config.get("quantization_config"):
        raise UserError(
            f"{name} is a quantized checkpoint, which this app does not load.",
            "Use the 16-bit one that it was made from. With --precision, the app packs it itself.",
        )
    from cosmos_demo.models.reasoners.weights import measure_shape

    return Reasoner(model_id, name, family, measure_shape(name, folder))
