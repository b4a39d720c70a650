"""A decoder's attention over a KV cache that TensorRT reads where it lies.

TensorRT-RTX copies keys and values before its fused attention, even those of its own KV cache
layer. It does not copy an input that goes straight into a matrix product. So each page of the past
is attended to with plain products, the new tokens likewise, and the results are merged.
"""

import torch

from cosmos_demo.graphs.layers import Heads
from cosmos_demo.graphs.writer import Value

# Finite, so that a page with nothing to attend to gets a weight of zero, and not NaN.
_MASKED = -1e30


class PagedCache:
    """Whole pages of the past come in, and the new tokens' rows go out."""

    def __init__(self, new: Value, heads: Heads, page_tokens: int) -> None:
        graph = new.graph
        self._graph, self._heads, self._page_tokens = graph, heads, page_tokens
        self._new_rows: list[Value] = []
        # Where the past starts and ends in the pages, and the last new token before the padding.
        self._limits = graph.input("limits", [3], torch.int32).cast(torch.int64)
        self._past_mask: Value | None = None
        places = _count_to(new.length())
        own_places = graph.join([places] * (heads.queries // heads.keys), 0)
        later = graph.node("Greater", places.reshape(1, 1, 1, -1), own_places.reshape(1, 1, -1, 1))
        self._new_mask = _mask(later)

    def attend(self, layer: int, queries: Value, keys: Value, values: Value) -> Value:
        graph, heads, page = self._graph, self._heads, self._page_tokens
        self._new_rows.append(graph.stack([keys, values], 1))
        # Keys are stored transposed, since a transposition in the graph would be a copy.
        past_keys = graph.input(f"keys_{layer}", ["pages", heads.keys, heads.width, page])
        past_values = graph.input(f"values_{layer}", ["pages", heads.keys, page, heads.width])
        self._past_mask = self._past_mask or self._outside_the_past(past_keys.length())
        # The query heads that share a key head are laid end to end.
        queries = (queries * graph.number(heads.width**-0.5)).permute(1, 0, 2)
        queries = queries.reshape(1, heads.keys, -1, heads.width)
        keys, values = (each.reshape(1, -1, heads.keys, heads.width) for each in (keys, values))
        past = _attend(queries, past_keys, past_values, self._past_mask)
        new = _attend(queries, keys.permute(0, 2, 3, 1), values.permute(0, 2, 1, 3), self._new_mask)
        parts, log_sums = (graph.join(pair, 0) for pair in zip(past, new, strict=True))
        shares = graph.node("Softmax", log_sums, axis=0)
        merged = graph.node("ReduceSum", parts.cast(torch.float32) * shares, graph.integers([0]))
        merged = merged.cast(graph.dtype).reshape(heads.queries, -1, heads.width)
        return merged.permute(1, 0, 2).reshape(-1, heads.queries * heads.width)

    def last_token(self, hidden: Value) -> Value:
        return self._graph.node("Gather", hidden, self._limits.span(2, 3, axis=0))

    def finish(self) -> None:
        row = (len(self._new_rows), 2, self._heads.keys, self._heads.width)
        self._graph.output("new_rows", self._graph.stack(self._new_rows, 1), ["new", *row])

    def _outside_the_past(self, pages: Value) -> Value:
        graph, page = self._graph, self._page_tokens
        places = _count_to(pages * graph.integers(page)).reshape(-1, 1, 1, page)
        start, end = (self._limits.pick(at).reshape(1, 1, 1, 1) for at in (0, 1))
        before, after = graph.node("Less", places, start), graph.node("GreaterOrEqual", places, end)
        return _mask(graph.node("Or", before, after))


def _attend(queries: Value, keys: Value, values: Value, mask: Value) -> tuple[Value, Value]:
    """Attention within each page, and the log of its softmax's denominator."""
    graph = queries.graph
    scores, last_axis = (queries @ keys).cast(torch.float32) + mask, graph.integers([3])
    highest = graph.node("ReduceMax", scores, last_axis)
    weights = graph.node("Exp", graph.node("Sub", scores, highest))
    total = graph.node("ReduceSum", weights, last_axis)
    return (weights / total).cast(graph.dtype) @ values, highest + graph.node("Log", total)


def _count_to(end: Value) -> Value:
    return end.graph.node("Range", end.graph.integers(0), end, end.graph.integers(1))


def _mask(hidden: Value) -> Value:
    graph = hidden.graph
    return graph.node("Where", hidden, *(graph.number(n, torch.float32) for n in (_MASKED, 0)))
