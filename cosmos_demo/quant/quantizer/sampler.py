"""What the quantizer needs of a pipeline: seeded generations with a transformer of its choice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch


@dataclass(frozen=True)
class Generation:
    latents: torch.Tensor
    pixels: torch.Tensor  # From 0 to 1.


class Sampler(Protocol):
    size: tuple[int, int]
    frames: int
    steps: int

    def denoise(
        self, transformer: Any, prompt: str, seed: int, on_step: Callable[[], None]
    ) -> None: ...

    def generate(
        self, transformer: Any, prompt: str, on_step: Callable[[], None]
    ) -> Generation: ...
