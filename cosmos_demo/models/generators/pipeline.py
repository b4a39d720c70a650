"""Diffusers' Cosmos3 pipeline, without its wasted VAE encode."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cosmos_demo.models.generators.stock import Cosmos3OmniPipeline


class LeanPipeline(Cosmos3OmniPipeline):
    """Diffusers encodes a whole clip of padding, and then masks it out.

    The VAE is causal, so encoding just the frames to start from gives the same latents.
    """

    _clean_latents: Tensor | None = None

    def prepare_latents(self, **options: Any) -> Any:
        if (action := options["action"]) is not None:
            return self._prepare_for_actions(action, options)
        height, width, device = options["height"], options["width"], options["device"]
        side, span = self.vae_scale_factor_spatial, self.vae_scale_factor_temporal
        length = (options["num_frames"] - 1) // span + 1
        shape = (1, self.vae.config.z_dim, length, height // side, width // side)
        clean = torch.zeros(shape, device=device, dtype=options["dtype"])
        if (pixels := self._start_pixels(options)) is not None:
            start = super()._encode_video(pixels.to(device, options["dtype"]))
            clean[:, :, : start.shape[2]] = start
        self._clean_latents = clean
        try:
            # The size only decides how large the padding is: at 720p it would take gigabytes.
            return super().prepare_latents(**options | {"height": side, "width": side})
        finally:
            self._clean_latents = None

    def _prepare_for_actions(self, action: Any, options: dict[str, Any]) -> Any:
        if action.image is not None:
            canvas = self._prepare_action_video_conditioning(
                [action.image], action.resolution_tier, 1, options["device"], options["dtype"]
            )[0]
            later = action.chunk_size // self.vae_scale_factor_temporal
            self._clean_latents = pad(super()._encode_video(canvas), (0, 0, 0, 0, 0, later))
        try:
            return super().prepare_latents(**options)
        finally:
            self._clean_latents = None

    def _prepare_action_video_conditioning(
        self, clip: Any, tier: int, frames: int, device: Any, dtype: torch.dtype
    ) -> Any:
        frames = min(frames, len(clip))
        return super()._prepare_action_video_conditioning(clip, tier, frames, device, dtype)

    def _encode_video(self, x: Tensor) -> Any:
        return super()._encode_video(x) if self._clean_latents is None else self._clean_latents

    def _start_pixels(self, options: dict[str, Any]) -> Tensor | None:
        size = {"height": options["height"], "width": options["width"]}
        if options["video"] is not None:
            return self.video_processor.preprocess_video(options["video"], **size)
        if options["image"] is not None:
            # It has the right size already. Stock rounds it this way, and a clip another.
            picture = torch.from_numpy(np.array(options["image"])).permute(2, 0, 1)
            return picture[None, :, None] / 127.5 - 1
        return None
