import numpy as np
import pytest
from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media import read_clip
from cosmos_demo.media.frame_folder import is_frame_folder


def write_frames(folder, names):
    """Each frame's shade is ten times its place in `names`."""
    for place, name in enumerate(names):
        Image.new("RGB", (8, 6), (10 * place,) * 3).save(folder / name)
    return folder


def shades(clip):
    return [round(frame.mean() / 10) for frame in clip.frames]


@pytest.mark.parametrize(
    "names",
    [
        [f"{n}.png" for n in range(12)],
        [f"cam2_{n + 5:04}_rgb.JPG" for n in range(12)],
        [f"cam0.{n}.png" for n in range(12)],
        [f"{1305031102.8 + n / 10 + n % 2 / 900:.6f}.png" for n in range(12)],
    ],
    ids=lambda names: names[0],
)
def test_frames_come_in_the_order_of_their_numbers_at_the_given_rate(tmp_path, names):
    (write_frames(tmp_path, names) / "._0.png").write_text("macOS leaves these.")
    (tmp_path / "calibration.txt").touch()
    clip = read_clip(tmp_path, 2, source_fps=4, start=0.5)
    assert (shades(clip), clip.times) == ([2, 4, 6, 8, 10], [0.5, 1, 1.5, 2, 2.5])
    assert (clip.duration, clip.is_picture, clip.warnings) == (3, False, ())
    assert is_frame_folder(tmp_path)


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        (["1.png", "2.png", "7.png"], "jump before “7.png”"),
        (["0.png", "10.png", "20.png"], "go up by 10"),
        (["1.png", "2.png", "cover.png"], "“cover.png”"),
    ],
)
def test_what_may_be_a_mistake_is_said(tmp_path, names, warning):
    (said,) = read_clip(write_frames(tmp_path, names), source_fps=4).warnings
    assert warning in said


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["left1.png", "left2.png", "right1.png"], "“left1.png” and “right1.png”"),
        (["cam0_1.png", "cam0_2.png", "cam1_1.png"], "not one numbered series"),
        (["1.png", "2.jpg", "2.png"], "“2.jpg” and “2.png”"),
        (["1.png"], "no series"),
    ],
)
def test_anything_but_one_series_is_refused(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        read_clip(write_frames(tmp_path, names), source_fps=4)
    assert not is_frame_folder(tmp_path)


def test_a_missing_rate_and_a_bad_frame_are_named(tmp_path):
    write_frames(tmp_path, ["1.png", "2.png"])
    with pytest.raises(UserError, match=r"2 frames.*--source-fps"):
        read_clip(tmp_path)
    Image.new("RGB", (4, 4)).save(tmp_path / "2.png")
    with pytest.raises(UserError, match=r"“2.png” is 4×4 pixels, and “1.png” is 8×6"):
        read_clip(tmp_path, source_fps=4)
    (tmp_path / "2.png").write_text("Not a picture.")
    with pytest.raises(UserError, match=r"“2.png” is damaged"):
        read_clip(tmp_path, source_fps=4)


def test_depth_frames_share_one_stretch(tmp_path):
    ramp = np.tile(np.arange(0, 640, 10, dtype=np.uint16), (8, 1))
    for number in range(3):
        Image.fromarray(ramp + 500 * number).save(tmp_path / f"{number}.png")
    near, middle, far = (frame.mean() for frame in read_clip(tmp_path, source_fps=4).frames)
    assert near + 50 < middle < far - 50
