"""The truth is judged from decoded pixels, by an observer that knows nothing of the scenes."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.evaluation.quiz import KINDS, make_quiz
from cosmos_demo.media import read_clip

HUES = {"red": 0, "yellow": 50, "green": 130, "blue": 220, "purple": 280}
# Frames are judged at half size.
BALL = 22
QUIZ = make_quiz(10, seed=0)


def items(kind, count):
    return [item for item in QUIZ if item.kind == kind][:count]


def watch(item, folder):
    """The clip as the app samples it: at 4 frames a second, and thinned to 8 frames."""
    item.write(folder / "clip.mp4")
    clips = [read_clip(folder / "clip.mp4", 4, count, max_side=224) for count in (16, 8)]
    assert clips[0].duration == pytest.approx(item.duration)
    return clips


def hsv(frame):
    return np.moveaxis(np.asarray(Image.fromarray(frame).convert("HSV"), np.float32), 2, 0)


def track(clip, colour=None):
    """Where that colour, or any, is in each frame: (x, y), or NaN where there is none."""
    middles = []
    for frame in clip.frames:
        hue, saturation, _ = hsv(frame)
        mask = saturation > 120
        if colour:
            mask &= abs((hue * 360 / 255 - HUES[colour] + 180) % 360 - 180) < 20
        middles.append(np.argwhere(mask).mean(0)[::-1] if mask.sum() > 20 else (np.nan, np.nan))
    return np.array(middles)


def colour_in(words):
    return next(word for word in words.split() if word in HUES)


@pytest.mark.slow
@pytest.mark.parametrize("item", items("what", 2))
def test_only_the_right_object_moves(item, tmp_path):
    for clip in watch(item, tmp_path):
        travel = [np.ptp(track(clip, colour_in(option)), axis=0).max() for option in item.options]
        assert travel.pop(item.truth) > BALL
        assert all(distance < 1 for distance in travel)


@pytest.mark.parametrize("item", items("direction", 4))
def test_the_object_moves_the_right_way(item, tmp_path):
    way = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}[
        item.options[item.truth]
    ]
    for clip in watch(item, tmp_path):
        steps = np.diff(track(clip, colour_in(item.question)), axis=0)
        assert (steps @ way > 0.9 * np.hypot(*steps.T)).all()


@pytest.mark.parametrize("item", items("when", 4))
def test_the_event_lies_in_the_right_stretch(item, tmp_path):
    start, end = (int(word) for word in item.options[item.truth].split() if word.isdigit())
    for clip in watch(item, tmp_path):
        heights, times = track(clip, colour_in(item.question))[:, 1], np.array(clip.times)
        absent = np.isnan(heights)
        if "jump" in item.question:
            evidence = times[heights < heights.max() - 2]
        else:
            assert absent[0] == (" appear" in item.question)
            (change,) = np.flatnonzero(np.diff(absent))
            evidence = times[change : change + 2]
        assert start <= evidence.min() and evidence.max() < end


def broken_law(clip):
    x, y = track(clip).T
    if np.isnan(x[-1]):
        return "vanishes"
    # Only a wall makes the upper part of the picture dark.
    (wall,) = np.nonzero(hsv(clip.frames[0])[2][25:45].max(0) < 185)
    if len(wall) and (x[0] - wall.mean()) * (x[-1] - wall.mean()) < 0:
        return "passes through"
    steps = abs(np.diff(x))
    if steps.max() > 5 * np.median(steps):
        return "teleports"
    if y.min() < y[0] - BALL:
        return "rises"
    under = hsv(clip.frames[-1])[2][round(y[-1]) + BALL // 2 :, round(x[-1])]
    return "hovers" if len(under) > 3 * BALL and np.median(under) > 185 else None


@pytest.mark.slow
def test_only_the_impossible_clip_of_each_pair_breaks_a_law(tmp_path):
    laws = []
    for item in items("physics", 10):
        dense, sparse = map(broken_law, watch(item, tmp_path))
        assert dense == sparse
        assert item.options[item.truth] == ("Impossible" if dense else "Possible")
        laws.append(dense)
    assert set(laws) == {None, "vanishes", "passes through", "teleports", "rises", "hovers"}
    assert all(laws[index : index + 2].count(None) == 1 for index in range(0, 10, 2))


def test_a_seed_fixes_the_quiz_and_its_clips(tmp_path):
    shorter = make_quiz(2, seed=0)
    assert [item.kind for item in shorter] == [*KINDS, *KINDS]
    assert shorter == QUIZ[:8] != make_quiz(2, seed=1)
    shorter[1].write(tmp_path / "a.mp4")
    QUIZ[1].write(tmp_path / "b.mp4")
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "b.mp4").read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_every_position_is_right_equally_often(seed):
    quiz = make_quiz(4, seed)
    for kind in KINDS:
        chosen = [item for item in quiz if item.kind == kind]
        count = len(chosen[0].options)
        assert Counter(item.truth for item in chosen) == dict.fromkeys(range(count), 4 // count)


def test_no_word_of_a_question_or_an_option_gives_the_truth_away():
    luck = defaultdict(list)
    for item in make_quiz(400, seed=0):
        for index, option in enumerate(item.options):
            clues = [*option.split(), *((word, option) for word in item.question.split())]
            for clue in set(clues):
                luck[item.kind, clue].append((index == item.truth) - 1 / len(item.options))
    # Four standard errors.
    assert all(abs(np.mean(each)) < 4 * 0.44 / len(each) ** 0.5 for each in luck.values())
