"""The rules of Pocket Drive's world: a car on an endless road, which bends the way it steers."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

WIDTH, HEIGHT = 320, 192
CHUNK, FPS = 16, 10
SCENES = ("day", "sunset", "night")
# The trees and the road's markings repeat after this many metres.
ROAD_PERIOD = 12.0
# Metres ahead and radians to the right, in one frame.
CRUISE, REVERSE, SLOWEST, FASTEST = 0.5, -0.4, -0.8, 1.0
TURN, SHARPEST = 0.045, 0.1
# NVIDIA's `av` rows are in metres times this.
UNITS_A_METRE = 1.35


class State(NamedTuple):
    """All that a frame shows. `bend` runs from -1, hard left, to 1."""

    scene: Tensor
    heading: Tensor
    distance: Tensor
    bend: Tensor


def random_states(count: int) -> State:
    scene = torch.randint(len(SCENES), (count,))
    heading, distance, bend = torch.rand(3, count)
    # A straight road is the commonest sight.
    bend = (2 * bend - 1) * torch.where(torch.rand(count) < 0.15, 0.05, 1)
    return State(scene, heading * math.tau, distance * ROAD_PERIOD, bend)


def drive(start: State, forward: Tensor, turn: Tensor) -> State:
    """Where controls of [clip, row] lead, as [clip, frame]. The first frame is `start`."""
    wanted = (turn / TURN).tanh() * forward.sign()
    rate = 0.2 * (forward.abs() / CRUISE).clamp(max=1)
    bends = [start.bend]
    for row in range(forward.shape[1]):
        bends.append(bends[-1].lerp(wanted[:, row], rate[:, row]))
    turned, covered = functional.pad(torch.stack([turn, forward]), (1, 0)).cumsum(2)
    return State(
        start.scene[:, None].expand_as(turned),
        start.heading[:, None] + turned,
        start.distance[:, None] + covered,
        torch.stack(bends, 1),
    )


def random_controls(count: int) -> tuple[Tensor, Tensor]:
    """Metres ahead and radians to the right, as [clip, row]."""
    forward = SLOWEST + (FASTEST - SLOWEST) * _wavering(count, steady=0.6)
    turn = SHARPEST * (2 * _wavering(count, steady=0.4) - 1)
    usual = torch.tensor([CRUISE] * 6 + [REVERSE] * 3 + [0])[torch.randint(10, (count, 1))]
    forward = torch.where(torch.rand(count, 1) < 0.4, usual, forward)
    return forward, turn * torch.tensor([0, 0.6, 0.6, 1, 1])[torch.randint(5, (count, 1))]


def follow_the_road(start: State) -> tuple[Tensor, Tensor]:
    """The policy's controls."""
    turn = (TURN * start.bend)[:, None].expand(-1, CHUNK)
    return torch.full_like(turn, CRUISE), turn


def action_rows(forward: Tensor, turn: Tensor) -> Tensor:
    """A step (x right, y down, z ahead), then the first two columns of a rotation about y."""
    step, zero = forward * UNITS_A_METRE, torch.zeros_like(turn)
    return torch.stack([zero, zero, step, turn.cos(), zero, -turn.sin(), zero, zero + 1, zero], -1)


def _wavering(count: int, steady: float) -> Tensor:
    """Curves in [0, 1], of which a share are level, and the rest join 2, 3 or 5 values."""

    def joining(values: int, mode: str = "linear") -> Tensor:
        return functional.interpolate(torch.rand(count, 1, values), CHUNK, mode=mode)[:, 0]

    kinds = torch.stack([joining(2), joining(3), joining(5), joining(3, "nearest")])
    curves = kinds[torch.randint(len(kinds), (count,)), torch.arange(count)]
    return torch.where(torch.rand(count, 1) < steady, torch.rand(count, 1), curves)
