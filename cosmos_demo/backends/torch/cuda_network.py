"""A reasoner on an NVIDIA GPU: prompts run eagerly, and each new token replays a graph."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from cosmos_demo.backends.torch.fusion import fuse_norms
from cosmos_demo.backends.torch.network import TorchContext, TorchNetwork
from cosmos_demo.backends.torch.static_cache import StaticCache
from cosmos_demo.backends.torch.token_graphs import Step, TokenGraphs
from cosmos_demo.models.reasoners.adapter import Adapter
from cosmos_demo.models.reasoners.sampling import check_finite


class CudaContext(TorchContext):
    """Its keys and values are rows of the network's buffer, so its own cache stays empty."""

    def __init__(
        self, model: Any, adapter: Adapter, shift: int, buffer: StaticCache, graphs: TokenGraphs
    ) -> None:
        super().__init__(model, adapter, shift)
        self._buffer, self._graphs = buffer, graphs

    def extend(self, tokens: Sequence[int]) -> Tensor:
        graphs, row = self._graphs, len(self.tokens)
        if len(tokens) > 1 or graphs.failure:
            return super().extend(tokens)
        step = Step(tokens[0], row, row + self._shift)
        if not graphs.covers(step):
            expected = super().extend(tokens)
            self.rewind(row)
            check_finite(expected)
            graphs.capture(step, expected)
            return self.extend(tokens)
        self._buffer.make_current(self, row + 1)
        logits = graphs.replay(step)
        self.tokens.extend(tokens)
        return logits

    def release(self) -> None:
        self._buffer.release(self)

    def _cache_for(self, count: int) -> Cache:
        start, end = len(self.tokens), len(self.tokens) + count
        self._buffer.make_current(self, end)
        return self._buffer.view(torch.arange(start, end, device=self._model.device), end)


class CudaNetwork(TorchNetwork):
    """All of its contexts together hold at most `capacity` tokens."""

    def __init__(self, model: Any, adapter: Adapter, capacity: int) -> None:
        fuse_norms(model)
        super().__init__(model, adapter)
        self._buffer = StaticCache(model, capacity)
        self._notice_taken = False

    @cached_property
    def graphs(self) -> TokenGraphs:
        """Made at first use, since ZeroGPU has no GPU before that."""
        return TokenGraphs(self._model, self._adapter, self._buffer)

    def take_notice(self) -> str:
        notice = "" if self._notice_taken else self.graphs.failure
        self._notice_taken |= bool(notice)
        return notice

    def held_bytes(self) -> int:
        return super().held_bytes() + self._buffer.nbytes

    def _new_context(self, shift: int) -> CudaContext:
        return CudaContext(self._model, self._adapter, shift, self._buffer, self.graphs)
