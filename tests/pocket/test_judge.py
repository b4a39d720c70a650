from itertools import product

import pytest
import torch
from torch import Tensor

from scripts.pocket.judge import Plan, judge
from scripts.pocket.survey import true_clip
from scripts.pocket.world import COLOURS, MOTIONS, SHAPES, Subject


def filmed(colour: str, shape: str, motion: str, frames: int = 17) -> Tensor:
    return true_clip(Subject(colour, shape, motion), frames)


def test_every_colour_and_shape_is_told_from_the_others() -> None:
    for colour, shape in product(COLOURS, SHAPES):
        assert judge(filmed(colour, shape, "fall", frames=1)) == Plan(colour, shape)


@pytest.mark.parametrize("frames", [17, 33])
def test_every_motion_is_told_from_the_others(frames: int) -> None:
    assert tuple(judge(filmed("red", "ball", way, frames)).motion for way in MOTIONS) == MOTIONS


def test_a_clip_played_backwards_does_not_pass_for_the_original() -> None:
    assert judge(filmed("red", "ball", "left").flip(0)).motion == "right"
    assert judge(filmed("red", "ball", "fall").flip(0)).motion != "fall"


def test_a_frozen_clip_has_no_motion() -> None:
    for motion in MOTIONS:
        assert judge(filmed("red", "ball", motion, frames=1).expand(17, -1, -1, -1)).motion is None


def test_a_blend_of_two_colours_is_neither() -> None:
    orange = (filmed("red", "ball", "fall") + filmed("yellow", "ball", "fall")) / 2
    assert judge(orange).colour is None


def test_noise_a_vanishing_object_and_a_second_object_all_fail() -> None:
    clip = filmed("green", "square", "left")
    noise = torch.rand(clip.shape, generator=torch.Generator().manual_seed(0))
    vanishing = clip.index_fill(0, torch.tensor([8]), 0.2)
    doubled = torch.maximum(clip, clip.flip(2))
    assert judge(noise) == judge(vanishing) == judge(doubled) == Plan()
