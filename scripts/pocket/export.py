"""Writes the trained pipeline out: packed for the app, and dense for the tests to compare with."""

import shutil
import tempfile
from pathlib import Path
from random import Random

import torch
from diffusers import Cosmos3OmniPipeline

from cosmos_demo.models.generators.quantize import quantize_checkpoint
from cosmos_demo.run import RunContext
from scripts.pocket.language import caption
from scripts.pocket.world import SIZE, TRAINED

CALIBRATION_PROMPTS = 12


def export(pipeline: Cosmos3OmniPipeline, packed_folder: Path, dense_folder: Path) -> None:
    rng = Random(0)
    prompts = [caption(*subject, rng) for subject in rng.sample(TRAINED, CALIBRATION_PROMPTS + 1)]
    with tempfile.TemporaryDirectory() as scratch:
        dense, packed = Path(scratch, "dense"), Path(scratch, "packed")
        pipeline.to(torch.bfloat16).save_pretrained(dense)
        quantize_checkpoint(
            dense,
            packed,
            prompts=prompts,
            size=(SIZE, SIZE),
            frames=17,
            run=RunContext(),
        )
        # Copied over what is there, which keeps the README.
        shutil.copytree(packed, packed_folder, dirs_exist_ok=True)
        shutil.copytree(dense / "transformer", dense_folder, dirs_exist_ok=True)
