"""Trains the VAE's encoder to write the latent code, and its decoder to draw from it."""

from functools import partial
from pathlib import Path
from random import Random

import torch
from diffusers import AutoencoderKLWan
from torch import Tensor
from torch.nn import functional

from scripts.pocket import slim_vae, world
from scripts.pocket.latent_code import FRAMES_PER_LATENT, encode_clips, encode_moments
from scripts.pocket.optimise import train
from scripts.pocket.render import Clips, draw
from scripts.pocket.slim_vae import PATCH

ENCODER_STEPS = 1600
DECODER_STEPS = 12000
PATCHES_NEAR_OBJECT, PATCHES_ANYWHERE = 96, 64

_decode_patches = torch.compile(slim_vae.decode_patches, dynamic=False)


def train_vae(progress: Path) -> AutoencoderKLWan:
    torch.manual_seed(0)
    vae = slim_vae.build_slim_vae()
    for name, loss, steps in (
        ("decoder", decoder_loss, DECODER_STEPS),
        ("encoder", encoder_loss, ENCODER_STEPS),
    ):
        half = vae.get_submodule(name)
        train(
            half,
            slim_vae.kernels(half),
            partial(loss, vae),
            steps=steps,
            rate=4e-3,
            progress_file=progress / f"{name}.pt",
        )
    return slim_vae.widen(vae)


def encoder_loss(vae: AutoencoderKLWan, rng: Random) -> Tensor:
    stills, moving = _moments(8, 1, rng), _moments(6, FRAMES_PER_LATENT, rng)
    errors = []
    for clips, code in ((stills, encode_clips(stills)), (moving, encode_moments(moving))):
        # Real inputs have been through a video codec, so their colours are a little off.
        tint = 0.03 * torch.randn(len(code), 1, 1, 1, 3) - 1
        grain = rng.uniform(0, 0.04) * torch.randn(world.SIZE, world.SIZE, 3)
        pixels = (tint + grain).add(draw(clips), alpha=2)
        with torch.autocast("cpu", torch.bfloat16):
            written = slim_vae.encode(vae, pixels.bfloat16())
        errors.append(functional.mse_loss(written.float(), code[:, 0]).sqrt())
    return torch.stack(errors).mean()


def decoder_loss(vae: AutoencoderKLWan, rng: Random) -> Tensor:
    count, stills = 20, 4
    clips = _moments(count, FRAMES_PER_LATENT, rng)
    clips.centres[:stills] = clips.centres[:stills, :1].clone()
    frame = torch.arange(count) % FRAMES_PER_LATENT
    frame[:stills] = -1
    centres = clips.centres[torch.arange(count), frame][:, None]

    near = centres + (torch.rand(count, PATCHES_NEAR_OBJECT, 2) - 0.5) * 2.8 * world.RADIUS
    anywhere = torch.rand(count, PATCHES_ANYWHERE, 2) * world.SIZE
    patches = torch.cat([near, anywhere], 1).clamp(0, world.SIZE - 1).long() // PATCH
    columns, rows = patches.unbind(-1)
    pixel = torch.arange(PATCH**2)
    x = columns[:, None, :, None] * PATCH + pixel // PATCH + 0.5
    y = rows[:, None, :, None] * PATCH + pixel % PATCH + 0.5
    wanted = draw(clips._replace(centres=centres), x, y)[:, 0] * 2 - 1

    with torch.autocast("cpu", torch.bfloat16):
        code = _roughen(encode_moments(clips)[:, 0])
        drawn = _decode_patches(vae, code, frame, rows, columns)
    return functional.smooth_l1_loss(drawn.float(), wanted, beta=0.03)


def _roughen(code: Tensor) -> Tensor:
    """Spoil the code as the transformer will, so that the decoder draws clean shapes anyway."""
    count, *_, channels = code.shape
    strength = 1 + 0.15 * torch.randn(count, 1, 1, 1) + 0.05 * torch.randn(count, 1, 1, channels)
    noise = torch.rand(count, 1, 1, 1) * torch.randn_like(code)
    return code * strength + noise * (0.03 + 0.05 * code)


def _moments(count: int, frames: int, rng: Random) -> Clips:
    subjects = rng.choices(world.TRAINED, k=count)
    paths = []
    for subject in subjects:
        # Mostly in the air, where there are more places to be than on the floor.
        earlier = rng.choice(("bounce", "bounce", *world.MOTIONS))
        paths.append(world.follow(world.passing_pose(earlier, rng), subject.motion, frames))
    return Clips.of(subjects, paths)
