"""The generation tower as a TensorRT engine. Text tower, scheduler and VAE stay in PyTorch."""

from pathlib import Path

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt.engine import TensorRtEngine
from cosmos_demo.backends.tensorrt.padding import padded, padding_mask
from cosmos_demo.hardware import Runtime
from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.generators.towers import Rotation


def use_engine(runtime: Runtime, folder: Path, text_cache: TextCache) -> None:
    engine = TensorRtEngine(runtime, folder / "denoiser.engine")

    def run_tower(hidden: Tensor, rotation: Rotation, states: Tensor) -> Tensor:
        text_cache.on_generation_layer()
        return denoise(engine, hidden, rotation, states)

    text_cache.run_tower = run_tower


def denoise(engine: TensorRtEngine, hidden: Tensor, rotation: Rotation, states: Tensor) -> Tensor:
    # These are views into the whole sequence. A copy has an address that TensorRT accepts.
    views = {"latents": hidden, "cos": rotation.cos, "sin": rotation.sin}
    inputs = {name: v.clone(memory_format=torch.contiguous_format) for name, v in views.items()}
    inputs |= {"text": padded(states, axis=2), "text_mask": padding_mask(states.shape[2], states)}
    denoised = torch.empty_like(inputs["latents"])
    engine.bind(inputs, {"denoised": denoised})
    engine.run()
    return denoised
