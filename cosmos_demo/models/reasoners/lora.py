"""Merge a LoRA adapter into its base model with PEFT."""

import warnings
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors import SafetensorError

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import reading
from cosmos_demo.models.quiet import quiet_libraries
from cosmos_demo.models.reasoners.weights import load_model
from cosmos_demo.run import RunContext


def merge(model: Reasoner, adapter: Path, base: Path, target: Path, run: RunContext) -> None:
    """Writes the merged weights and their configs into `target`."""
    assert model.base is not None
    base_name = model.base.name

    def mismatch(cause: str) -> UserError:
        return UserError(
            f"The LoRA adapter {model.name} does not fit {base_name}: {cause}.",
            "Set base_model_name_or_path in its adapter_config.json to the model that it was "
            "trained on, or merge it where it was trained and give that folder.",
        )

    weights = load_model(base_name, base, None, "cpu")
    run.check()
    with reading(model.name, "its adapter"), warnings.catch_warnings():
        # PEFT only warns of what is refused below, and would then give the base model's answers.
        warnings.simplefilter("ignore")
        config = peft.LoraConfig.from_pretrained(str(adapter))
        try:
            tuned = peft.PeftModel(weights, config)
        except ValueError as error:
            raise mismatch("the base has none of the layers that it names") from error
        try:
            report = tuned.load_adapter(str(adapter), "default", torch_device="cpu")
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            raise mismatch("its tensors have other sizes than the base's layers") from error
    if report.unexpected_keys:
        raise mismatch(f"the base has no place for {min(report.unexpected_keys)}")
    if report.missing_keys:
        raise mismatch(f"it has no values for {min(report.missing_keys)}")
    run.check()
    _untie_if_adapted(tuned.get_base_model())
    merged = tuned.merge_and_unload()
    run.check()
    try:
        with quiet_libraries():
            merged.save_pretrained(target)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def _untie_if_adapted(model: Any) -> None:
    """Merging into a head that shares the embeddings' weight would change them both."""
    pair = (model.get_output_embeddings(), model.get_input_embeddings())
    if any(isinstance(each, peft.tuners.lora.LoraLayer) for each in pair):
        head = getattr(pair[0], "base_layer", pair[0])
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
        for config in (model.config, model.config.get_text_config()):
            config.tie_word_embeddings = False
