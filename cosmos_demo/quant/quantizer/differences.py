"""How far a packed transformer is from its original."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import safe_open

from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.headers import StoredTensor

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Difference:
    squared_error: float = 0.0
    squared_original: float = 0.0

    def __add__(self, other: "Difference") -> "Difference":
        return Difference(
            self.squared_error + other.squared_error, self.squared_original + other.squared_original
        )

    @property
    def relative(self) -> float:
        return math.sqrt(self.squared_error / self.squared_original) if self.squared_original else 0


def difference(result: torch.Tensor, original: torch.Tensor) -> Difference:
    return Difference(float((result - original).square().sum()), float(original.square().sum()))


def psnr_db(result: torch.Tensor, original: torch.Tensor) -> float:
    return float(-10 * (result - original).square().mean().log10())


def weight_differences(
    packed: Any, originals: Mapping[str, StoredTensor]
) -> Iterator[tuple[str, Difference]]:
    """For each packed Linear, compare what it multiplies by, AWQ scale and all."""
    for name, linear in packed.named_modules():
        if not isinstance(linear, PackedLinear):
            continue
        with safe_open(originals[f"{name}.weight"].file, framework="pt") as file:
            original = file.get_tensor(f"{name}.weight")
        total = Difference()
        for rows, original_rows in zip(
            linear.dequantize().split(_ROWS_AT_ONCE), original.split(_ROWS_AT_ONCE), strict=True
        ):
            effective = rows.float() * linear.input_scale
            total += difference(effective, original_rows.to(effective))
        yield name, total
