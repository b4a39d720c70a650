"""Reads the colour, shape and motion off a clip's pixels, with no learned part."""

from typing import NamedTuple

import torch
from torch import Tensor

from scripts.pocket.render import PALETTE, PIXEL_CENTRES
from scripts.pocket.world import COLOURS, GROUND, RADIUS

# The share of its bounding box that each shape fills.
FILLS = {"ball": 0.785, "square": 1.0, "triangle": 0.5}
# Less movement than this, in pixels, is standing still.
CLEAR_MOVE = 20


class Plan(NamedTuple):
    """Each is None where the clip does not show it clearly."""

    colour: str | None = None
    shape: str | None = None
    motion: str | None = None


def judge(frames: Tensor) -> Plan:
    """Judge [frame, row, column, rgb] in [0, 1]. Every frame must hold one whole object."""
    inside = _object_mask(frames)
    widths, heights = inside.any(1).sum(1), inside.any(2).sum(1)
    sides = torch.cat([widths, heights])
    if sides.min() < 1.5 * RADIUS or sides.max() > 2.75 * RADIUS:
        return Plan()
    distances = (frames[inside].mean(0) - 0.9 * PALETTE).norm(dim=1)
    colour = list(COLOURS)[int(distances.argmin())] if distances.min() < 0.15 else None
    fill = float((inside.sum((1, 2)) / (widths * heights)).median())
    shape = min(FILLS, key=lambda name: abs(FILLS[name] - fill))
    return Plan(colour, shape, _motion(track(frames)))


def track(frames: Tensor) -> Tensor:
    """The middle of the object's bounding box in each frame, as [frame, xy]."""
    inside = _object_mask(frames)
    spans = torch.stack([inside.any(1), inside.any(2)], 1)
    return (spans * PIXEL_CENTRES).sum(-1) / spans.sum(-1)


def psnr(frames: Tensor, reference: Tensor) -> float:
    return float(-10 * (frames - reference).square().mean().log10())


def _object_mask(frames: Tensor) -> Tensor:
    # The backdrop is nearly grey, and every object is vivid.
    return frames.amax(-1) - frames.amin(-1) > 0.3


def _motion(centres: Tensor) -> str | None:
    x, height = centres[:, 0], GROUND - RADIUS - centres[:, 1]
    sideways = float(x[-1] - x[0])
    if abs(sideways) > CLEAR_MOVE:
        if height[-1] > RADIUS / 2:
            return None
        return "right" if sideways > 0 else "left"
    if height.min() > RADIUS / 2:
        return None
    if (height - height.cummin(0).values).max() > CLEAR_MOVE:
        return "bounce"
    return "fall" if height[0] - height[-1] > CLEAR_MOVE else None
