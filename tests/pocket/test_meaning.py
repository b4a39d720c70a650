"""The shipped checkpoint, through the stock pipeline, shows what it is asked for."""

import pytest
import torch
from diffusers import Cosmos3OmniPipeline

from scripts.pocket.judge import Plan, judge, track
from scripts.pocket.pipeline import QUALITY, load, pictures, sample
from scripts.pocket.render import Clips, draw
from scripts.pocket.survey import plain_prompt, true_clip
from scripts.pocket.world import HELD_OUT, TRAINED, Pose, Subject

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("subject", HELD_OUT, ids="-".join)
def test_a_combination_kept_out_of_training_comes_out_right(
    pocket: Cosmos3OmniPipeline, subject: Subject
) -> None:
    assert subject not in TRAINED
    frames = sample(pocket, plain_prompt(subject), seed=HELD_OUT.index(subject))
    assert judge(frames) == Plan(*subject)


def test_a_long_clip_at_the_quality_setting_comes_out_right(pocket: Cosmos3OmniPipeline) -> None:
    frames = sample(pocket, "a blue pyramid jumping up and down", num_frames=33, **QUALITY)
    assert judge(frames) == Plan("blue", "triangle", "bounce")


def test_every_part_works_in_bfloat16() -> None:
    subject = Subject("green", "square", "fall")
    (picture,) = pictures(true_clip(subject, 1))
    assert judge(sample(load(torch.bfloat16), "It falls.", image=picture)) == Plan(*subject)


def test_one_frame_is_a_picture_of_the_object(pocket: Cosmos3OmniPipeline) -> None:
    assert judge(sample(pocket, "green triangle", num_frames=1)) == Plan("green", "triangle")


def test_capitals_punctuation_and_unknown_words_do_no_harm(pocket: Cosmos3OmniPipeline) -> None:
    frames = sample(pocket, "Look! A shiny, BLUE box is slowly sliding to the left.")
    assert judge(frames) == Plan("blue", "square", "left")


@pytest.mark.parametrize("prompt", ["It falls.", "A red triangle falls."])
def test_a_given_picture_keeps_its_object_and_its_place(
    pocket: Cosmos3OmniPipeline, prompt: str
) -> None:
    subject, start = Subject("purple", "ball", "fall"), Pose(x=40, height=50)
    given = draw(Clips.of([subject], [[start]]))[0]
    frames = sample(pocket, prompt, image=pictures(given)[0])
    assert judge(frames) == Plan(*subject)
    assert (track(frames)[0] - track(given)[0]).abs().max() < 3
    assert (track(frames)[:, 0] - start.x).abs().max() < 4


def test_a_given_clip_is_carried_on_along_its_true_path(pocket: Cosmos3OmniPipeline) -> None:
    subject = Subject("yellow", "ball", "right")
    whole = true_clip(subject, 17)
    frames = sample(pocket, "It slides right.", video=pictures(whole[:5]))
    assert judge(frames) == Plan(*subject)
    assert (track(frames) - track(whole)).abs().max() < 5
