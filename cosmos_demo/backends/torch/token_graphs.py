"""A model's pass over one token, as a CUDA graph for each bucket of cache lengths.

Launching a token's kernels one by one takes the host several times as long as the GPU needs to run
them. A graph is recorded from torch's ordinary kernels, so it needs no compiler.
"""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cosmos_demo.backends.torch.static_cache import StaticCache
from cosmos_demo.errors import is_out_of_memory
from cosmos_demo.models.attention import Attending
from cosmos_demo.models.reasoners.adapter import Adapter

# A graph attends over its whole bucket. For Reason2-2B, this many rows weigh 3% of the weights.
BUCKET_TOKENS = 1024
# As a share of the logits' length. Unrelated logits differ by about 1.
_MOST_ERROR = 0.15

log = logging.getLogger(__name__)


class Step(NamedTuple):
    token: int
    row: int
    position: int


class _Disagrees(Exception):
    pass


class TokenGraphs:
    def __init__(self, model: Any, adapter: Adapter, cache: StaticCache) -> None:
        self._model, self._adapter, self._cache = model, adapter, cache
        self._step = torch.zeros(len(Step._fields), dtype=torch.long, device=model.device)
        # Destroying a graph frees its stream's cuBLAS workspace, which other graphs may be using.
        # So the model takes a stream from torch's pool, and drops its graphs only together.
        self._stream = torch.cuda.Stream()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        # Why graphs were given up.
        self.failure = ""

    def covers(self, step: Step) -> bool:
        return self._bucket(step) in self._graphs

    def replay(self, step: Step) -> Tensor:
        graph, logits = self._graphs[self._bucket(step)]
        self._step.copy_(torch.tensor(step), non_blocking=True)
        graph.replay()
        # Graphs share their memory, so any replay may overwrite them.
        return logits.clone()

    def capture(self, step: Step, expected: Tensor) -> None:
        """Cover `step` with a graph that gives the `expected` logits, or else set `failure`."""
        try:
            # For another token and position, so that the check finds any that were baked in.
            self._step.copy_(torch.tensor(Step(0, step.row, 0)))
            self._graphs[self._bucket(step)] = self._record(self._bucket(step))
            wanted = expected.float()
            error = float((self.replay(step) - wanted).norm() / wanted.norm().clamp(min=1e-6))
            if not error <= _MOST_ERROR:  # Written so that NaN fails too.
                raise _Disagrees(f"its logits were {error:.0%} away from the model's own")
        except Exception as error:  # torch, cuBLAS and Triton each raise their own kinds.
            self._graphs.clear()
            if is_out_of_memory(error):
                raise
            cause = str(error).strip().partition("\n")[0].rstrip(".")[:200]
            self.failure = f"A CUDA graph could not be used ({cause}), so answers come more slowly."
            log.info(self.failure, exc_info=True)

    def _bucket(self, step: Step) -> int:
        return min((step.row // BUCKET_TOKENS + 1) * BUCKET_TOKENS, self._cache.capacity)

    def _record(self, length: int) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        pool = next((other.pool() for other, _ in self._graphs.values()), None)
        stream.wait_stream(torch.cuda.current_stream())
        try:
            # This also restores the stream, which `graph` does not after a failed capture.
            with torch.cuda.stream(stream):
                # Kernels are loaded and workspaces made at first use, which cannot be captured.
                self._forward(length)
                # "thread_local" lets other threads ask the GPU for its free memory meanwhile.
                with torch.cuda.graph(graph, pool, stream, "thread_local"), _refusing_to_wait():
                    return graph, self._forward(length)
        finally:
            torch.cuda.current_stream().wait_stream(stream)

    def _forward(self, length: int) -> Tensor:
        token, row, position = self._step.split(1)
        model, device = self._model, self._step.device
        mask = torch.where(torch.arange(length, device=device) > row, -math.inf, 0.0)
        heads = model.config.get_text_config().num_key_value_heads
        own_head = torch.eye(heads, dtype=model.dtype, device=device)[:, None, :, None]
        with Attending(partial(_attend_as_products, own_head)):
            return model(
                input_ids=token[None],
                position_ids=self._adapter.text_positions(0, 1, device) + position,
                attention_mask=mask[None, None, None],
                cache=self._cache.view(row, length),
                use_cache=True,
            ).logits[0, 0]


def _attend_as_products(
    own_head: Tensor,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    *,
    causal: bool,
    scale: float | None,
) -> Tensor:
    """One token's attention as two matrix products, each of which reads the cache once.

    torch's flash kernel takes no mask, and the one that does gives a head's whole past to a single
    block of threads, which leaves most of a GPU idle. Here each query is padded with zeros to the
    width of all heads. A product with so few rows is limited by memory, so the zeros cost nothing.
    """
    _, heads, length, width = keys.shape
    keys, values = (each[0].transpose(0, 1).view(length, -1) for each in (keys, values))
    padded = (queries.reshape(heads, -1, 1, width) * own_head).reshape(-1, heads * width)
    # Scores reach the thousands in some models, which 16 bits would round too coarsely.
    wide: dict[str, Any] = {} if keys.dtype == torch.float32 else {"out_dtype": torch.float32}
    scores = mask[0, 0].add(torch.mm(padded, keys.T, **wide), alpha=scale or width**-0.5)
    mixed = (scores.softmax(1).to(values.dtype) @ values).view(heads, -1, heads, width)
    return mixed.diagonal(0, 0, 2).permute(2, 0, 1).reshape(queries.shape)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """torch then refuses a read-back itself. If CUDA did, the capture could not be ended, and
    torch's allocator and random numbers would be left unusable.
    """
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # It calls itself a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
