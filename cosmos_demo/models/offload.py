"""Lend weights that live in system memory to a device."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


@contextmanager
def on_device(modules: Iterable[nn.Module], device: torch.device | str) -> Iterator[None]:
    """Nothing is copied back, so weights that are mapped from a file stay mapped."""
    stores: list[dict[str, Any]] = [
        store
        for part in nn.ModuleList(modules).modules()
        for store in (part._parameters, part._buffers)
    ]
    homes = [dict(store) for store in stores]
    # Tied weights travel once.
    guests: dict[int, torch.Tensor] = {}
    try:
        for store in stores:
            for name, tensor in store.items():
                if tensor is not None:
                    if id(tensor) not in guests:
                        guests[id(tensor)] = tensor.to(device)
                    store[name] = guests[id(tensor)]
        yield
    finally:
        for store, home in zip(stores, homes, strict=True):
            store.update(home)
