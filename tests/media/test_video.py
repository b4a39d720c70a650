import struct
from itertools import pairwise

import av
import numpy as np
import pytest

from cosmos_demo.media import read_clip
from tests.media.forms import FORMS
from tests.media.scene import (
    FPS,
    HEIGHT,
    WIDTH,
    assert_true_to_scene,
    draw,
    grainy,
    is_upright,
    keep_start,
    number_on,
    write_video,
)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_upright_frames_at_their_true_times(forms, name):
    clip = read_clip(forms / name)

    assert_true_to_scene(clip)
    assert clip.times == pytest.approx(np.arange(12) / 4, abs=0.002)
    assert clip.duration == pytest.approx(3, abs=0.01)
    assert not clip.is_picture
    assert ["no timestamps" in text for text in clip.warnings] == [True] * name.startswith("raw")


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_skipping_changes_no_pixel_of_the_frames_kept(forms, name):
    whole = read_clip(forms / name, fps=FPS)
    assert [number_on(frame) for frame in whole.frames] == list(range(3 * FPS))

    for max_frames in (2, 3, 5, 8, 17):
        clip = read_clip(forms / name, fps=FPS, max_frames=max_frames)
        assert len(clip.frames) == max_frames
        assert clip.warnings == whole.warnings
        for time, frame in zip(clip.times, clip.frames, strict=True):
            np.testing.assert_array_equal(frame, whole.frames[whole.times.index(time)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts"])
def test_a_long_clip_is_sampled_evenly_from_start_to_end(tmp_path, name):
    clip = read_clip(write_video(tmp_path / name, range(40 * FPS)), max_frames=9)

    assert_true_to_scene(clip)
    assert clip.times == pytest.approx(np.linspace(0, 39.75, 9), abs=0.51 / FPS)


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv"])
def test_a_variable_frame_rate_is_sampled_by_time_and_repeats_no_frame(tmp_path, name):
    numbers = [*range(20), 40, 60, *range(80, 100)]

    clip = read_clip(write_video(tmp_path / name, numbers))

    assert_true_to_scene(clip)
    assert clip.times == [0, 0.25, 0.5, 0.75, 0.95, 2, 3, 4, 4.25, 4.5, 4.75]


@pytest.mark.parametrize(
    ("matrix", "store"),
    [
        ((0, 1, -1, 0), np.rot90),
        ((0, -1, 1, 0), lambda frame: np.rot90(frame, -1)),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda frame: frame.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda frame: np.rot90(frame, 2).swapaxes(0, 1)),
    ],
)
def test_every_turn_and_mirror_is_undone(tmp_path, matrix, store):
    path = write_video(
        tmp_path / "a.mp4", range(10), paint=lambda n: store(draw(n)).copy(), display_matrix=matrix
    )

    clip = read_clip(path, max_side=96)

    assert_true_to_scene(clip)
    assert clip.frames[0].shape == (48, 96, 3)
    assert clip.frames[0].flags.c_contiguous


@pytest.mark.parametrize("name", ["one.mp4", "one.mkv", "one.ts"])
def test_a_video_of_one_frame_gives_that_frame(tmp_path, name):
    clip = read_clip(write_video(tmp_path / name, [0], paint=grainy))

    assert clip.times == [0]
    assert is_upright(clip.frames[0])
    assert 0 < clip.duration < 0.1


@pytest.mark.parametrize("claimed_ms", [500.0, 1e12])
def test_a_wrong_duration_in_the_header_is_not_believed(forms, tmp_path, claimed_ms):
    data = (forms / "vp9.webm").read_bytes()
    true_field = b"\x44\x89\x88" + struct.pack(">d", 3000)
    assert true_field in data
    path = tmp_path / "a.webm"
    path.write_bytes(data.replace(true_field, true_field[:3] + struct.pack(">d", claimed_ms)))

    clip = read_clip(path)

    assert (clip.duration, len(clip.frames)) == (3, 12)


def test_joined_recordings_play_one_after_the_other(tmp_path):
    first = write_video(tmp_path / "1.ts", range(40), start=100)
    second = write_video(tmp_path / "2.ts", range(40, 80), start=3)
    first.write_bytes(first.read_bytes() + second.read_bytes())

    clip = read_clip(first)

    assert_true_to_scene(clip)
    assert clip.duration == 4


def test_a_stream_joined_between_keyframes_starts_at_the_next_one(tmp_path):
    path = write_video(tmp_path / "a.ts", paint=grainy)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 6 * 188 :])

    clip = read_clip(path)

    assert [number_on(frame) for frame in clip.frames] == list(range(20, 60, 5))
    assert (clip.times[0], clip.duration, clip.warnings) == (0, 2, ())


def test_frames_keep_one_size_when_the_stream_changes_shape(tmp_path):
    first = write_video(tmp_path / "1.ts", range(20))
    white_square = np.full((64, 64, 3), 255, np.uint8)
    second = write_video(tmp_path / "2.ts", range(20, 40), paint=lambda number: white_square)
    first.write_bytes(first.read_bytes() + second.read_bytes())

    clip = read_clip(first)

    assert {frame.shape for frame in clip.frames} == {(HEIGHT, WIDTH, 3)}
    assert (clip.frames[-1][HEIGHT // 2, :, 0] > 200).sum() == HEIGHT


def test_interlaced_motion_leaves_no_comb(tmp_path):
    comb = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    comb[::2] = 200
    options = {"x264-params": "tff=1"}

    clip = read_clip(write_video(tmp_path / "a.ts", paint=lambda number: comb, options=options))

    assert clip.frames[0].shape == comb.shape
    assert np.abs(clip.frames[0].astype(int) - 200).max() < 10


def test_raw_motion_jpeg_is_a_video_though_it_begins_like_a_photo(tmp_path):
    path = write_video(tmp_path / "a.mjpeg", range(50), "mjpeg", pixel_format="yuvj420p")

    clip = read_clip(path, fps=5)

    assert [number_on(frame) for frame in clip.frames] == list(range(0, 50, 5))
    assert "assume 25 frames a second" in clip.warnings[0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"container_options": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}),
    ],
)
def test_a_clip_cut_short_gives_its_start_with_a_warning(tmp_path, name, settings):
    clip = read_clip(keep_start(write_video(tmp_path / name, paint=grainy, **settings), 0.55))

    assert_true_to_scene(clip)
    assert 1 < clip.duration < 2
    assert len(clip.frames) >= 5
    assert "cut short" in clip.warnings[0]
    assert "of its 3 s" in clip.warnings[0]


def test_damage_in_the_middle_loses_only_the_middle(tmp_path):
    path = write_video(tmp_path / "a.mp4", paint=grainy)
    with av.open(path) as video:
        positions = [packet.pos for packet in video.demux()]
    data = bytearray(path.read_bytes())
    data[positions[25] : positions[35]] = bytes(positions[35] - positions[25])
    path.write_bytes(data)

    clip = read_clip(path)

    assert clip.times[:4] + clip.times[-4:] == [0, 0.25, 0.5, 0.75, 2, 2.25, 2.5, 2.75]
    assert all(earlier < later for earlier, later in pairwise(clip.times))
    assert "damaged" in clip.warnings[0]
