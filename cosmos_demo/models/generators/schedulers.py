"""The schedulers that the pipeline is given for one generation."""

from collections.abc import Mapping
from typing import Any

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, UniPCMultistepScheduler
from torch import Tensor

from cosmos_demo.models.generators.distilled import Distillation


def scheduler_with_shift(config: Mapping[str, Any], shift: float) -> Any:
    """The checkpoints ship with Karras sigmas on, under which the shift silently does nothing."""
    return UniPCMultistepScheduler.from_config(
        config, flow_shift=float(shift), use_karras_sigmas=False
    )


class DistilledScheduler(FlowMatchEulerDiscreteScheduler):
    """Makes the ordinary pipeline sample as diffusers' distilled one, which has no callback."""

    def __init__(
        self, distillation: Distillation, noise: torch.Generator, given_latent_frames: int = 0
    ) -> None:
        super().__init__(shift=1.0, stochastic_sampling=distillation.stochastic)
        self._levels, self._noise, self._given = distillation.sigmas, noise, given_latent_frames
        # As in UniPC, the last one is the current estimate of the finished latents.
        self.model_outputs: list[Tensor] = []

    def set_timesteps(self, steps: int, device: torch.device, sigmas: Any = None) -> None:
        super().set_timesteps(sigmas=list(self._levels), device=device)

    def step(self, velocity: Tensor, time: Tensor, latents: Tensor, return_dict: bool) -> Any:
        (stepped,) = super().step(velocity, time, latents, generator=self._noise, return_dict=False)
        self.model_outputs = [latents - self._levels[self.step_index - 1] * velocity]
        # The fresh noise falls on the frames to start from too.
        stepped[..., : self._given, :, :] = latents[..., : self._given, :, :]
        return (stepped,)
