"""Run both guidance branches through the generation tower as one batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.generators.towers import Rotation

# Batching halves the launches and the unpacking, which take about as long as the arithmetic for a
# few hundred tokens. Past this many the gain is small, and the plan has no room for twice as many.
# The limit is not timed on the spot: batching can change the rounding, and so a seed's pixels.
MOST_BATCHED_TOKENS = 2048


class GuidanceBatch:
    """Diffusers runs the branches in turn, on the same latents but each with its own prompt.

    After the first step both prompts are known, so the call for one computes the other's too.
    """

    def __init__(self, run_tower: Callable[..., Tensor]) -> None:
        self._run_tower = run_tower
        self._rotations: list[Rotation] = []
        self._prompts: list[Tensor] = []
        # The input and the output of the second branch, between the two calls.
        self._ahead: tuple[Tensor, Tensor] | None = None

    def __call__(self, hidden: Tensor, rotation: Rotation, states: Tensor) -> Tensor:
        ahead, self._ahead = self._ahead, None
        if len(self._prompts) < 2:
            self._rotations.append(rotation)
            self._prompts.append(states)
        elif ahead and states is self._prompts[1] and torch.equal(hidden, ahead[0]):
            return ahead[1]
        elif states is self._prompts[0]:
            both = Rotation(*map(torch.cat, zip(*self._rotations, strict=True)))
            first, second = self._run_tower(hidden.repeat(2, 1), both, *self._prompts).chunk(2)
            self._ahead = hidden, second
            return first
        return self._run_tower(hidden, rotation, states)


@contextmanager
def batching_guidance(text_cache: TextCache) -> Iterator[None]:
    """For one generation, on PyTorch's own tower."""
    run_tower, text_cache.run_tower = text_cache.run_tower, GuidanceBatch(text_cache.run_tower)
    try:
        yield
    finally:
        text_cache.run_tower = run_tower
