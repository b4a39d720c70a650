"""Trains the VAE's decoder to draw a frame from its code, and its encoder to read the code back."""

from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch import Tensor
from torch.nn import functional

from scripts.pocket import slim_vae
from scripts.pocket.drive import latent_code
from scripts.pocket.drive.render import draw
from scripts.pocket.drive.world import HEIGHT, WIDTH, random_states
from scripts.pocket.optimise import train
from scripts.pocket.slim_vae import PATCH

DECODER_STEPS, ENCODER_STEPS = 11000, 3000
PICTURES, REDRAWN_PICTURES = 6000, 1500
BATCH, PATCHES_A_PICTURE = 8, 480
PATCH_ROWS, PATCH_COLUMNS = HEIGHT // PATCH, WIDTH // PATCH
CENTRE_TAP_ONLY = (
    "encoder.conv_in",
    "encoder.down_blocks.0.",
    "encoder.down_blocks.2.",
    "decoder.up_blocks.2.resnets.1.",
    "decoder.up_blocks.3.resnets.",
    "decoder.up_blocks.4.",
    "decoder.conv_out",
)

_decode_patches = torch.compile(slim_vae.decode_patches, dynamic=False)


class Pictures(NamedTuple):
    """Codes, their pictures as bytes, and how often to train on each of a picture's patches."""

    codes: Tensor
    pixels: Tensor
    odds: Tensor


def build_slim_vae() -> AutoencoderKLWan:
    torch.manual_seed(0)
    vae = AutoencoderKLWan(
        base_dim=4,
        decoder_base_dim=8,
        z_dim=latent_code.CHANNELS,
        dim_mult=[4, 6, 7, 7, 6],
        num_res_blocks=1,
        # A latent frame for every frame lines the frames up with the actions.
        temperal_downsample=[False] * 4,
        in_channels=3 * PATCH**2,
        out_channels=3 * PATCH**2,
        patch_size=PATCH,
        scale_factor_spatial=latent_code.CELL,
        scale_factor_temporal=1,
        latents_mean=[0.0] * latent_code.CHANNELS,
        latents_std=[latent_code.LATENT_STD] * latent_code.CHANNELS,
    )
    return slim_vae.slim_down(vae, CENTRE_TAP_ONLY)


def train_vae(progress: Path) -> AutoencoderKLWan:
    vae, pictures = build_slim_vae(), draw_pictures(PICTURES)
    train(
        vae.decoder,
        slim_vae.kernels(vae.decoder),
        partial(decoder_loss, vae, pictures),
        steps=DECODER_STEPS,
        rate=5e-3,
        progress_file=progress / "decoder.pt",
    )
    # Every move but the first starts from a frame that the decoder drew.
    for index in range(REDRAWN_PICTURES):
        pictures.pixels[index] = decode(vae, latent_code.roughen(pictures.codes[index, None]))[0]
    train(
        vae.encoder,
        slim_vae.kernels(vae.encoder),
        partial(encoder_loss, vae, pictures),
        steps=ENCODER_STEPS,
        rate=4e-3,
        progress_file=progress / "encoder.pt",
    )
    return slim_vae.widen(vae)


def draw_pictures(count: int) -> Pictures:
    torch.manual_seed(0)
    states = random_states(count)
    pixels = torch.empty(count, HEIGHT, WIDTH, 3, dtype=torch.uint8)
    odds = torch.empty(count, PATCH_ROWS * PATCH_COLUMNS)
    for index, state in enumerate(zip(*(part.tolist() for part in states), strict=True)):
        picture = draw(*state)
        pixels[index] = torch.from_numpy(np.array(picture))
        # Edges are what takes learning.
        grey = torch.from_numpy(np.array(picture.convert("L"))).float()
        slopes = (grey[1:, 1:] - grey[:-1, :-1]).abs() + (grey[1:, :-1] - grey[:-1, 1:]).abs()
        edges = functional.avg_pool2d(slopes[None], PATCH, ceil_mode=True)
        odds[index] = 2 + edges.flatten().clamp(max=10)
    return Pictures(latent_code.encode(states), pixels, odds)


@torch.no_grad()
def decode(vae: AutoencoderKLWan, codes: Tensor) -> Tensor:
    """Whole pictures, as bytes."""
    every = torch.arange(PATCH_ROWS * PATCH_COLUMNS).expand(len(codes), -1)
    places = every // PATCH_COLUMNS, every % PATCH_COLUMNS
    patches = slim_vae.decode_patches(vae, latent_code.spread(codes), None, *places)
    grid = patches.reshape(-1, PATCH_ROWS, PATCH_COLUMNS, PATCH, PATCH, 3).permute(0, 1, 4, 2, 3, 5)
    return (127.5 * (grid.reshape(-1, HEIGHT, WIDTH, 3).clamp(-1, 1) + 1)).round().byte()


def decoder_loss(vae: AutoencoderKLWan, pictures: Pictures, _: Random) -> Tensor:
    chosen = torch.randint(len(pictures.codes), (BATCH,))
    patches = torch.multinomial(pictures.odds[chosen], PATCHES_A_PICTURE, replacement=True)
    rows, columns = patches // PATCH_COLUMNS, patches % PATCH_COLUMNS
    grid = pictures.pixels.view(-1, PATCH_ROWS, PATCH, PATCH_COLUMNS, PATCH, 3)
    wanted = grid[chosen[:, None], rows, :, columns].transpose(2, 3).flatten(2, 3) / 127.5 - 1
    code = latent_code.spread(latent_code.roughen(pictures.codes[chosen]))
    code = code + 0.03 * torch.rand(BATCH, 1, 1, 1) ** 2 * torch.randn_like(code)
    drawn = _decode_patches(vae, code.contiguous(), None, rows, columns)
    return functional.smooth_l1_loss(drawn, wanted, beta=0.05)


def encoder_loss(vae: AutoencoderKLWan, pictures: Pictures, rng: Random) -> Tensor:
    count = 2 * BATCH
    chosen = torch.randint(len(pictures.codes), (count,))
    chosen[:BATCH] %= REDRAWN_PICTURES
    # Real inputs have been through a video codec, so their colours are a little off.
    tint = 0.02 * torch.randn(count, 1, 1, 3) - 1
    grain = rng.uniform(0, 0.05) * torch.randn(HEIGHT, WIDTH, 3)
    pixels = (tint + grain).add_(pictures.pixels[chosen], alpha=1 / 127.5)
    errors = slim_vae.encode(vae, pixels[:, None]) - latent_code.spread(pictures.codes[chosen])
    return errors.square().mean((1, 2, 3)).sqrt().mean()
