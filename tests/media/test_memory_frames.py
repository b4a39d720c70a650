import numpy as np
import pytest
from PIL import ExifTags, Image

from cosmos_demo.errors import UserError
from cosmos_demo.media import read_clip, read_ending
from cosmos_demo.media.memory_frames import memory_frames

NOISE = np.random.default_rng(0).integers(0, 256, (20, 12, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize("frames", [NOISE, list(NOISE), [*map(Image.fromarray, NOISE)]])
def test_frames_are_sampled_by_their_rate_with_every_bit_kept(frames):
    clip = read_clip(memory_frames(frames), 2, start=0.5, source_fps=10)
    assert (clip.times, clip.duration, clip.is_picture) == ([0.5, 1.0, 1.5], 2, False)
    assert np.array_equal(clip.frames, NOISE[5::5])
    assert not np.shares_memory(clip.frames[0], NOISE)
    ending = read_ending(memory_frames(frames), 3, 5, source_fps=10)
    assert np.array_equal(ending.frames, NOISE[15::2])


def test_opencvs_reversed_view_is_a_picture():
    clip = read_clip(memory_frames(NOISE[0][..., ::-1]))
    assert clip.is_picture
    assert np.array_equal(clip.frames[0], NOISE[0][..., ::-1])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "I;16"])
def test_a_pil_picture_reads_as_its_file_does(tmp_path, mode):
    picture, exif = Image.fromarray(NOISE[0]), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.putalpha(Image.fromarray(NOISE[1, ..., 0]))
    deep = Image.fromarray(NOISE[0, ..., 0].astype(np.uint16) * 9)
    (deep if mode == "I;16" else picture.convert(mode)).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as opened:
        [frame] = read_clip(memory_frames(opened)).frames
    assert frame.shape == (16, 12, 3)
    assert np.array_equal(frame, read_clip(tmp_path / "a.png").frames[0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (NOISE / 255, "float64 values"),
        (NOISE[0].astype(int), "int64 values"),
        (NOISE.transpose(0, 3, 1, 2), "colours last"),
        (NOISE[0].transpose(2, 0, 1), "colours last"),
        (NOISE[..., 0], r"shape \(20, 12, 16\)"),
        (NOISE[0, ..., 0], r"shape \(12, 16\)"),
        (np.zeros((4, 4, 4), np.uint8), r"\(height, width, 3\)"),
        (NOISE[:, :0], "not RGB frames"),
        (NOISE[None], "not RGB frames"),
        ([], "no frames"),
        (["a.png", "b.png"], "type str"),
        (b"bytes", "type bytes"),
        (None, "type NoneType"),
        (Image.new("RGB", (0, 4)), "no pixels"),
        ([NOISE[0], NOISE[0, :8]], "Frame 1 is 16×8 pixels, and frame 0 is 16×12"),
    ],
)
def test_anything_else_is_refused_by_name(given, message):
    with pytest.raises(UserError, match=message):
        read_clip(memory_frames(given), source_fps=4)


def test_an_animation_or_a_closed_file_is_not_read_in_part(tmp_path):
    first, *rest = map(Image.fromarray, NOISE)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    with Image.open(tmp_path / "a.gif") as gif, pytest.raises(UserError, match="several frames"):
        memory_frames(gif)
    first.save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as closed:
        pass
    with pytest.raises(UserError, match="closed"):
        memory_frames(closed)
