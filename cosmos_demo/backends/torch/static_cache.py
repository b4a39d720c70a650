"""The keys and values of every cached clip, in one buffer that never moves."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer

from cosmos_demo.models.reasoners.network import Context


class StaticCache:
    """The context in use has the first rows, where the graphs read. The others wait at the end.

    A graph masks the rows after its context's, so those may hold any finite numbers.
    """

    def __init__(self, model: Any, capacity: int) -> None:
        text = model.config.get_text_config()
        width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        self.capacity = capacity
        self._shape = torch.Size(
            (text.num_hidden_layers, 2, capacity, text.num_key_value_heads, width)
        )
        self._place = {"dtype": model.dtype, "device": model.device}
        self.nbytes = self._shape.numel() * model.dtype.itemsize
        self._starts: WeakKeyDictionary[Context, int] = WeakKeyDictionary()

    @cached_property
    def _rows(self) -> Tensor:
        """Made at first use, since ZeroGPU has no GPU before that."""
        return torch.zeros(self._shape, **self._place)

    def make_current(self, context: Context, length: int) -> None:
        """Put `context` first, with room to grow to `length` tokens."""
        starts = self._starts
        others = [each for each in starts if each is not context and each.tokens]
        if starts.setdefault(context, 0) == 0 and all(starts[each] >= length for each in others):
            return
        targets, end = {context: 0}, self.capacity
        for each in sorted(others, key=starts.__getitem__, reverse=True):
            targets[each] = end = end - len(each.tokens)
        assert end >= length, "The clip cache keeps its clips within the buffer."
        moves = [
            (starts[each], target, len(each.tokens))
            for each, target in targets.items()
            if target != starts[each]
        ]
        # A layer at a time, so that the copies stay small.
        for layer in self._rows:
            copies = [layer.narrow(1, start, count).clone() for start, _, count in moves]
            for copy, (_, target, count) in zip(copies, moves, strict=True):
                layer.narrow(1, target, count).copy_(copy)
        starts.update(targets)

    def release(self, context: Context) -> None:
        self._starts.pop(context, None)

    def view(self, new_rows: Tensor, length: int) -> Cache:
        """For one pass of the model, which writes `new_rows` and attends over `length` rows."""
        return Cache(layers=[_Layer(layer[:, :length], new_rows) for layer in self._rows])


class _Layer(DynamicLayer):
    def __init__(self, rows: Tensor, new_rows: Tensor) -> None:
        super().__init__()
        self._rows, self._new_rows = rows, new_rows

    def update(
        self, key_states: Tensor, value_states: Tensor, *unused: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        keys, values = self._rows.transpose(1, 2).split(1)
        keys.index_copy_(2, self._new_rows, key_states)
        values.index_copy_(2, self._new_rows, value_states)
        return keys, values

    def get_seq_length(self) -> int:
        return self._rows.shape[1] - len(self._new_rows)
