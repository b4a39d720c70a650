import math
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media import read_clip
from cosmos_demo.media.clip import DEFAULT_MAX_SIDE
from tests.media.scene import HEIGHT, WIDTH, assert_true_to_scene, write_video


@pytest.mark.slow
def test_frames_are_plain_arrays_that_survive_pickling(forms):
    clip = pickle.loads(pickle.dumps(read_clip(str(forms / "plain.mp4"))))

    assert_true_to_scene(clip)
    assert all(frame.dtype == np.uint8 and frame.flags.c_contiguous for frame in clip.frames)


def test_the_pixel_budget_is_shared_by_the_frames(forms):
    clip = read_clip(forms / "plain.mp4", total_pixels=12 * 96 * 48)

    assert [frame.shape for frame in clip.frames] == [(48, 96, 3)] * 12


def test_the_budget_is_not_spent_on_frames_that_do_not_exist(forms):
    clip = read_clip(forms / "plain.mp4", fps=200, max_frames=600, total_pixels=60 * WIDTH * HEIGHT)

    assert [frame.shape for frame in clip.frames] == [(HEIGHT, WIDTH, 3)] * 60


def test_frames_are_never_enlarged(forms):
    clip = read_clip(forms / "plain.mp4", total_pixels=10**9, max_side=5000)

    assert clip.frames[0].shape == (HEIGHT, WIDTH, 3)


def test_huge_frames_are_bounded_by_default(tmp_path):
    strip = np.zeros((64, 2 * DEFAULT_MAX_SIDE, 3), np.uint8)

    clip = read_clip(write_video(tmp_path / "a.mp4", [0], paint=lambda number: strip))

    assert clip.frames[0].shape == (32, DEFAULT_MAX_SIDE, 3)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf])
@pytest.mark.parametrize("setting", ["fps", "max_frames", "total_pixels", "max_side"])
def test_impossible_settings_are_refused(forms, setting, value):
    with pytest.raises(UserError, match="cannot be"):
        read_clip(forms / "plain.mp4", **{setting: value})


@pytest.mark.parametrize(("fps", "count"), [(5e-324, 1), (1e308, 8)])
def test_extreme_frame_rates_still_give_frames(forms, fps, count):
    assert len(read_clip(forms / "plain.mp4", fps, max_frames=8).frames) == count


def test_progress_rises_to_one(forms):
    fractions = []

    read_clip(forms / "plain.mp4", on_progress=fractions.append)

    assert len(fractions) > 10
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_stop_ends_the_reading_within_a_few_frames(forms):
    stop, fractions = threading.Event(), []

    def stop_at_once(fraction):
        fractions.append(fraction)
        stop.set()

    with pytest.raises(Stopped):
        read_clip(forms / "plain.mp4", stop=stop, on_progress=stop_at_once)
    assert max(fractions) < 0.5


def test_importing_the_package_loads_neither_torch_nor_gradio():
    code = "import sys, cosmos_demo.media; print({'torch', 'gradio'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
