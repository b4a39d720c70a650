"""Move a transformer's parts to the device, or leave them in system memory, as planned."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import nn

from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.generators.towers import generation_parts, text_parts
from cosmos_demo.models.plan import Plan
from cosmos_demo.quant import unpack_linears

# Generation never calls these.
_UNUSED = ("lm_head", "norm")


def place(
    transformer: Any,
    plan: Plan,
    device: torch.device | str,
    report: Callable[[float], None],
    *,
    with_tower: bool = True,
) -> TextCache:
    """`transformer` starts in system memory. `report` gets the fraction done, and may raise."""
    text_cache = TextCache(transformer, device)
    for name in _UNUSED:
        if hasattr(transformer, name):
            setattr(transformer, name, nn.Identity())
    layers, transformer.layers = transformer.layers, nn.ModuleList()
    transformer.to(device)
    transformer.layers = layers
    for number, layer in enumerate(layers):
        report(number / len(layers))
        parts = generation_parts(layer) if with_tower else []
        for part in parts + ([] if plan.offloaded else text_parts(layer)):
            part.to(device)
        if plan.unpacked:
            unpack_linears(generation_parts(layer))
    return text_cache


def bytes_on(device: torch.device | str, *modules: nn.Module) -> int:
    together = nn.ModuleList(modules)
    tensors = chain(together.parameters(), together.buffers())
    return sum(each.nbytes for each in tensors if each.device.type == torch.device(device).type)
