"""The seeded generations on which a checkpoint is calibrated and then judged."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from cosmos_demo.catalog.generators import NANO
from cosmos_demo.models.generators.distilled import Distillation
from cosmos_demo.models.generators.parts import load_parts
from cosmos_demo.models.generators.schedulers import DistilledScheduler, scheduler_with_shift
from cosmos_demo.models.generators.stock import Cosmos3OmniPipeline
from cosmos_demo.quant.quantizer.sampler import Generation


@dataclass
class PipelineSampler:
    """Everything in a pipeline but its transformer, which changes from dense to packed."""

    parts: dict[str, Any]
    size: tuple[int, int]
    frames: int
    steps: int
    distillation: Distillation | None = None

    def denoise(
        self, transformer: Any, prompt: str, seed: int, on_step: Callable[[], None]
    ) -> None:
        self._run(transformer, prompt, seed, "latent", lambda _: on_step())

    def generate(self, transformer: Any, prompt: str, on_step: Callable[[], None]) -> Generation:
        latents: list[torch.Tensor] = []

        def keep(step_latents: torch.Tensor) -> None:
            latents[:] = [step_latents]
            on_step()

        pixels = self._run(transformer, prompt, 0, "pt", keep)
        return Generation(latents[0].float().cpu(), pixels.float().cpu())

    def _run(
        self,
        transformer: Any,
        prompt: str,
        seed: int,
        output_type: str,
        on_step: Callable[[torch.Tensor], None],
    ) -> torch.Tensor:
        def after_step(_pipeline: Any, _step: int, _time: Any, tensors: dict[str, Any]) -> Any:
            on_step(tensors["latents"])
            return tensors

        pipeline: Any = Cosmos3OmniPipeline(transformer, **self.parts)
        pipeline.set_progress_bar_config(disable=True)
        noise, guidance = torch.Generator().manual_seed(seed), {}
        if self.distillation:
            pipeline.scheduler = DistilledScheduler(self.distillation, noise)
            guidance = {"guidance_scale": 1.0}
        return pipeline(
            prompt,
            width=self.size[0],
            height=self.size[1],
            num_frames=self.frames,
            num_inference_steps=self.steps,
            generator=noise,
            output_type=output_type,
            callback_on_step_end=after_step,
            **guidance,
        ).video


def calibration_parts(source: Path, device: torch.device, frames: int) -> dict[str, Any]:
    parts = load_parts(source.name, source, device, torch.bfloat16)
    schedule = parts["scheduler"].config
    if schedule.use_karras_sigmas:
        # The shipped setting visits other noise levels than those the model is sampled at.
        shift = NANO.preset("quality", video=frames > 1).shift
        parts["scheduler"] = scheduler_with_shift(schedule, shift)
    return parts
