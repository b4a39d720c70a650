"""Pocket Drive's latent space, laid out by design: a frame's code is the state of its world."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from scripts.pocket.drive.render import PANORAMA
from scripts.pocket.drive.world import HEIGHT, ROAD_PERIOD, SCENES, WIDTH, State

CELL = 64
ROWS, COLUMNS = HEIGHT // CELL, WIDTH // CELL
# The heading and the distance each have two hands, like a clock. The faster ones give precision.
HEADING_HANDS, DISTANCE_HANDS = (1, 4), (1, 2)
ANGLES = len(HEADING_HANDS) + len(DISTANCE_HANDS)
CHANNELS = 2 * ANGLES + 1 + len(SCENES)
# The transformer sees the code divided by this, so far above the noise that none of it shows.
LATENT_STD = 2**-8


def encode(state: State) -> Tensor:
    """A cosine and a sine for each angle, then the bend and the scene, as [..., channel]."""
    turns = [hand * state.heading for hand in HEADING_HANDS]
    turns += [hand * state.distance * math.tau / ROAD_PERIOD for hand in DISTANCE_HANDS]
    angles = torch.stack(turns, -1)
    circles = torch.stack([angles.cos(), angles.sin()], -1).flatten(-2)
    return torch.cat([circles, state.bend[..., None], one_hot(state.scene, len(SCENES))], -1)


def spread(code: Tensor) -> Tensor:
    """A copy for every cell, as [..., row, column, channel], with its own column's heading."""
    rotations = torch.eye(CHANNELS).repeat(ROWS, COLUMNS, 1, 1)
    bearings = (torch.arange(COLUMNS) - COLUMNS // 2) * CELL * math.tau / PANORAMA
    for index, hand in enumerate(HEADING_HANDS):
        cos, sin = (hand * bearings).cos(), (hand * bearings).sin()
        pair = slice(2 * index, 2 * index + 2)
        rotations[..., pair, pair] = torch.stack([cos, -sin, sin, cos], -1).view(-1, 2, 2)
    return torch.einsum("yxoi,...i->...yxo", rotations, code)


def roughen(code: Tensor) -> Tensor:
    """Spoil [clip, channel] as a network will, but leave the faster hands and the bend true."""
    size = torch.rand(len(code), 1)
    lengths = 1 + 0.06 * size * torch.randn_like(code)
    lengths[:, 1 : 2 * ANGLES : 2] = lengths[:, : 2 * ANGLES : 2]
    lengths[:, 2 * ANGLES] = 1
    noise = 0.04 * size * torch.randn_like(code)
    noise[:, [2, 3, 6, 7, 2 * ANGLES]] = 0
    return code * lengths + noise
