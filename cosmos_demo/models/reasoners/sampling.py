"""Choose the next token where its logits are. Only the choice is read back."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.models.loaded import NotFinite

# Any lower could overflow FP32.
_LEAST_TEMPERATURE = 1e-6


class Sampler:
    """The presence penalty counts `written` tokens only, not the prompt, as vLLM's does."""

    def __init__(self, sampling: Sampling, written: Iterable[int] = ()) -> None:
        self._sampling = sampling
        self._unpenalized = list(written)
        # Made on the device of the first logits.
        self._penalties: Tensor | None = None
        self._top_p: Tensor | None = None

    def add(self, token: int) -> None:
        self._unpenalized.append(token)

    def scores(self, logits: Tensor) -> Tensor:
        """A copy in FP32 with the penalty applied, in which the caller may rule tokens out."""
        if not self._sampling.presence_penalty:
            return logits.to(torch.float32, copy=True)
        if self._penalties is None:
            self._penalties = torch.zeros_like(logits, dtype=torch.float32)
        while self._unpenalized:
            # Assigning the number would upload it, and wait for the device.
            self._penalties[self._unpenalized.pop()].fill_(self._sampling.presence_penalty)
        return logits - self._penalties

    def choose(self, scores: Tensor, draw: float) -> int:
        """`draw` is uniform between 0 and 1. It comes from the host, so a seed suits any device."""
        sampling = self._sampling
        if sampling.temperature == 0 or sampling.top_k == 1:
            best, chosen = scores.max(dim=0, keepdim=True)
        else:
            top, tokens = scores.topk(min(sampling.top_k, len(scores)))
            best, temperature = top[:1], max(sampling.temperature, _LEAST_TEMPERATURE)
            cumulative = (top / temperature).softmax(dim=0).cumsum(dim=0)
            if self._top_p is None:
                self._top_p = torch.full_like(best, sampling.top_p)
            # Without the last, a search cannot end past it.
            bounds = cumulative[:-1]
            kept = cumulative[torch.searchsorted(bounds, self._top_p)]
            chosen = tokens[torch.searchsorted(bounds, kept * draw)]
        token = int(torch.where(best.abs() < math.inf, chosen, -1))
        if token < 0:
            raise NotFinite
        return token


def check_finite(logits: Tensor) -> None:
    if not logits.isfinite().all():
        raise NotFinite
