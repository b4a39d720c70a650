"""Train Pocket Drive, and write it and its start pictures to assets/.

    python -m scripts.train_pocket_drive
    python -m benchmarks drive

It needs a C++ compiler, for torch.compile. A stopped run carries on from the progress folder;
delete that folder to start again.
"""

import argparse
from pathlib import Path

import torch
from diffusers import (
    AutoencoderKLWan,
    Cosmos3OmniPipeline,
    Cosmos3OmniTransformer,
    UniPCMultistepScheduler,
)

from cosmos_demo.examples import ASSETS, EXAMPLES
from scripts.pocket.drive.render import draw
from scripts.pocket.drive.train_transformer import build_tokenizer, train_transformer
from scripts.pocket.drive.train_vae import train_vae
from scripts.pocket.drive.world import SCENES
from scripts.pocket.pipeline import ROOT

# The heading and the distance in each scene's start picture.
STARTS = ((0.1, 2.5), (0.75, 8.0), (0.15, 4.0))


def export(transformer: Cosmos3OmniTransformer, vae: AutoencoderKLWan) -> None:
    scheduler = UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True)
    pipeline = Cosmos3OmniPipeline(
        transformer, build_tokenizer(), vae, scheduler, enable_safety_checker=False
    )
    pipeline.to(torch.bfloat16).save_pretrained(ASSETS / "pocket_drive")
    for scene, (name, start) in enumerate(zip(SCENES, STARTS, strict=True)):
        draw(scene, *start, bend=0).save(EXAMPLES / f"drive_{name}.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--progress",
        type=Path,
        default=ROOT / "build" / "pocket_drive",
        help="where to keep unfinished training (default: build/pocket_drive)",
    )
    progress = parser.parse_args().progress
    progress.mkdir(parents=True, exist_ok=True)
    # The order of a sum, and so the result, depends on the number of threads.
    torch.set_num_threads(1)
    export(train_transformer(progress), train_vae(progress))


if __name__ == "__main__":
    main()
