"""Turn latents into pixels."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


class Decoded(NamedTuple):
    frames: np.ndarray
    # Not rounded to bytes: colour × row × column, from -1 to 1.
    last_frame: np.ndarray
    tiled: bool


def decode(
    pipeline: Any, latents: Tensor, *, tiled: bool, report: Callable[[float], None]
) -> Decoded:
    """The same pixels as diffusers, unless `tiled`. `report` gets the fraction done."""
    vae = pipeline.vae
    statistics = torch.tensor([vae.config.latents_mean, vae.config.latents_std], dtype=vae.dtype)
    # Dividing by the inverse gives the same rounding as diffusers.
    mean, inverse_spread = (
        values.to(latents.device).view(1, -1, 1, 1, 1)
        for values in (statistics[0], 1 / statistics[1])
    )
    blocks = vae.decoder.up_blocks
    total, done = len(blocks) * latents.shape[2] * (_tiles(vae, latents) if tiled else 1), 0

    def before_block(block: Any, arguments: Any) -> None:
        nonlocal done
        report(done / total)
        done += 1

    with ExitStack() as cleanup:
        cleanup.callback(vae.clear_cache)
        cleanup.callback(vae.disable_tiling)
        for block in blocks:
            cleanup.enter_context(block.register_forward_pre_hook(before_block))
        if tiled:
            vae.enable_tiling()
        video = vae.decode(latents.to(vae.dtype) / inverse_spread + mean).sample[0]
    # A frame at a time: in FP32, a long clip at 720p is gigabytes.
    frames = np.stack([_as_bytes(frame) for frame in video.unbind(1)])
    return Decoded(frames, video[:, -1].float().clamp(-1, 1).cpu().numpy(), tiled)


def _tiles(vae: Any, latents: Tensor) -> int:
    stride = vae.tile_sample_stride_height // vae.spatial_compression_ratio
    return math.prod(math.ceil(side / stride) for side in latents.shape[3:])


def _as_bytes(frame: Tensor) -> np.ndarray:
    if frame.isnan().any():
        raise FloatingPointError
    levels = ((frame.float() * 0.5 + 0.5).clamp(0, 1) * 255).round()
    return levels.to(torch.uint8).permute(1, 2, 0).cpu().numpy()
