"""The generation tower as a TensorRT engine. Text tower, scheduler and VAE stay in PyTorch."""

from pathlib import Path

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt.runtime import TensorRtEngine
from cosmos_demo.hardware import Runtime
from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.generators.towers import Rotation


def use_engine(runtime: Runtime, folder: Path, text_cache: TextCache) -> None:
    engine = TensorRtEngine(runtime, folder / "denoiser.engine", few_shapes=True)

    def run_tower(hidden: Tensor, rotation: Rotation, states: Tensor) -> Tensor:
        text_cache.on_generation_layer()
        # These are views into the whole sequence. A copy has an address that TensorRT accepts.
        views = {"latents": hidden, "cos": rotation.cos, "sin": rotation.sin}
        inputs = {
            name: view.clone(memory_format=torch.contiguous_format) for name, view in views.items()
        }
        denoised = torch.empty_like(inputs["latents"])
        engine.run(inputs | {"text": states}, {"denoised": denoised})
        return denoised

    text_cache.run_tower = run_tower
