"""Depth, heat and other data that would come out blank, and the photos that must stay as is."""

import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from cosmos_demo.media import Limits, playable_preview, read_clip, read_ending
from cosmos_demo.media.camera import Camera, _RecentContrast
from cosmos_demo.media.contrast import GREY, for_high_bits, to_8_bits
from cosmos_demo.media.windows import read_windows
from tests.media.scene import write_video

BOX, FLOOR = (32, 32), (32, 56)


def scene(box, near, far, dtype=np.uint16):
    """A box before a sloping floor."""
    values = np.repeat(np.linspace(far, near, 64)[:, None], 64, axis=1)
    values[24:40, 24:40] = box
    return values.astype(dtype)


def with_invalid(values, value, rows=1, columns=1):
    values = values.copy()
    values[:rows, :columns] = value
    return values


def write_frames(path, frames, pixel_format="gray16le", codec="ffv1", source_format=None):
    with av.open(path, "w", "image2pipe" if path.suffix in (".png", ".tiff") else None) as output:
        stream = output.add_stream(codec, 4, width=64, height=64, pix_fmt=pixel_format)
        for number, values in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(values, source_format or pixel_format)
            frame.pts, frame.time_base = number, Fraction(1, 4)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def read_picture(path, values):
    Image.fromarray(values).save(path)
    return read_clip(path)


def assert_box_stands_out(clip):
    for frame in clip.frames:
        assert abs(int(frame[BOX][0]) - int(frame[FLOOR][0])) > 80
    [warning] = clip.warnings
    assert "contrast was scaled" in warning


DEPTH, HEAT = scene(600, 1300, 2500), scene(31_000, 29_200, 29_500)
METRES = scene(0.6, 1.3, 2.5, np.float32)
DATA = {
    "millimetres": DEPTH,
    "centikelvin": HEAT,
    "nearly_white": scene(63_000, 64_500, 65_000),
    "labels": scene(3, 1, 1),
    "mask": scene(1, 0, 0),
    "metres": METRES,
    "celsius": scene(5, -20, -15, np.float32),
    "small_floats": scene(0.004, 0.001, 0.002, np.float32),
    "32_bit": scene(600_000, 1_300_000, 2_500_000, np.int32),
}


@pytest.mark.parametrize("name", DATA)
def test_data_in_a_picture_is_made_visible(tmp_path, name):
    assert_box_stands_out(read_picture(tmp_path / "a.tiff", DATA[name]))


@pytest.mark.parametrize(("name", "values"), [("a.png", HEAT), ("a.pgm", DEPTH), ("a.pfm", METRES)])
def test_so_it_is_in_other_picture_formats_and_their_previews(tmp_path, name, values):
    clip = read_picture(tmp_path / name, values)

    assert_box_stands_out(clip)
    preview = read_clip(playable_preview(tmp_path / name, tmp_path).path)
    assert np.abs(preview.frames[0].astype(int) - clip.frames[0]).mean() < 2


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (64, 20)], ids=["one", "a_third"])
@pytest.mark.parametrize(
    ("values", "invalid"),
    [
        *((DEPTH, invalid) for invalid in (0, 65535, 32767)),
        *((HEAT, invalid) for invalid in (0, 65535)),
        *((METRES, invalid) for invalid in (np.nan, np.inf, -np.inf, -9999, -1, 1e10, 3.4e38)),
    ],
    ids=lambda each: str(getattr(each, "dtype", each)),
)
def test_invalid_pixels_change_no_other(tmp_path, values, invalid, rows, columns):
    clean = read_picture(tmp_path / "a.tiff", values)
    spoilt = read_picture(tmp_path / "b.tiff", with_invalid(values, invalid, rows, columns))

    np.testing.assert_array_equal(spoilt.frames[0][:, 20:], clean.frames[0][:, 20:])


def test_stuck_pixels_cost_no_contrast_and_a_tiny_hot_spot_still_shows(tmp_path):
    values = HEAT.copy()
    values[0, :4] = 100, 45_000, 52_000, 60_000

    clip = read_picture(tmp_path / "a.png", values)

    assert_box_stands_out(clip)
    assert clip.frames[0][0, :4, 0].tolist() == [0, 255, 255, 255]


@pytest.mark.parametrize("scattered", [True, False])
@pytest.mark.parametrize(
    ("readings", "invalid", "percent"),
    [
        ((600, 2500), (30_000, 65_000), 1),
        ((600, 2500), (1, 65_000), 2),
        ((7900, 8100), (16_383, 16_383), 2),
        ((29_300, 30_500), (1, 1), 2),
    ],
)
def test_a_few_percent_of_outliers_leave_the_contrast(
    tmp_path, readings, invalid, percent, scattered
):
    chance, count = np.random.default_rng(0), 128 * 128
    values = np.linspace(*readings, count).astype(np.uint16)
    spoilt = (chance.permutation(count) if scattered else np.arange(count)) < count * percent / 100
    values[spoilt] = chance.integers(*invalid, spoilt.sum(), endpoint=True)

    shades = read_picture(tmp_path / "a.png", values.reshape(128, 128)).frames[0][..., 0].ravel()

    assert np.ptp(shades[~spoilt]) > 80


def with_spot(darkest, brightest, spot):
    """A slope, with a shaded spot on 1.6% of it, where it is brightest."""
    values = scene((darkest + brightest) / 2, brightest, darkest)
    values[56:, :8] = np.linspace(*spot, 64).reshape(8, 8)
    return values


@pytest.mark.parametrize("spot", [(31_000, 31_000), (31_000, 31_500), (35_000, 40_000)])
def test_among_outliers_a_small_hot_spot_stands_out_from_a_visible_scene(tmp_path, spot):
    shades = read_picture(tmp_path / "a.png", with_spot(29_200, 29_500, spot)).frames[0][..., 0]

    assert shades[56:, :8].min() == 255
    assert shades[0, 8] + 150 < shades[63, 8] < 200


def test_outliers_that_are_a_photos_subject_keep_it_as_it_is(tmp_path):
    moon = with_spot(600, 2500, (30_000, 60_000))

    clip = read_picture(tmp_path / "a.png", moon)

    np.testing.assert_allclose(clip.frames[0][..., 0], moon / 257, atol=1)
    assert not clip.warnings


def in_colour(values, tint=(1, 1, 1)):
    return (values[..., None] * np.array(tint)).astype(values.dtype)


@pytest.mark.parametrize(
    ("name", "values", "formats"),
    [
        ("a.mkv", DEPTH, ("gray16le", "ffv1")),
        ("a.mov", HEAT, ("gray16be", "png")),
        ("12_bit.mkv", DEPTH // 4, ("gray12le", "ffv1")),
        ("yuv.mkv", in_colour(HEAT), ("yuv444p16le", "ffv1", "rgb48le")),
        ("a.mov", METRES, ("grayf32le", "exr")),
        ("colour.mov", in_colour(METRES * 100), ("gbrpf32le", "exr")),
        ("grey_as_colour.png", in_colour(HEAT), ("rgb48be", "png")),
        ("12_bit_colour.tiff", in_colour(DEPTH, (1, 0.8, 0.5)), ("rgb48le", "tiff")),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else "",
)
def test_data_in_a_video_or_in_colour_channels_is_made_visible(tmp_path, name, values, formats):
    frames = [values] * (1 if name.endswith((".png", ".tiff")) else 4)

    assert_box_stands_out(read_clip(write_frames(tmp_path / name, frames, *formats)))


def approaching(number):
    """The box comes nearer, and a far wall shows in the last frames alone."""
    values = with_invalid(scene(1200 - 50 * number, 1300, 2500), 65535)
    values[:4, 8:] = 5000 if number >= 14 else 2500
    return values


def test_every_reader_gives_one_value_one_shade_throughout(tmp_path):
    path = write_frames(tmp_path / "a.mkv", map(approaching, range(16)))
    bounds = {"start": 0, "end": None, "total_pixels": None, "max_side": 64, "limits": Limits()}
    windows = read_windows(path, 4, 4, **bounds, stop=threading.Event())
    looping = Camera(str(path)).frames(threading.Event())

    frames = [
        *read_clip(path).frames,
        *read_clip(path, start=1, end=2).frames,
        *read_ending(path, 2, 4).frames,
        *(frame for window in windows for frame in window.clip.frames),
        next(looping),
    ]

    assert {int(frame[FLOOR][0]) for frame in frames} == {round(255 * DEPTH[FLOOR].item() / 5000)}
    previewed = read_clip(playable_preview(path, tmp_path).path).frames
    assert [int(each[FLOOR][0]) for each in previewed] == pytest.approx(
        [int(frames[0][FLOOR][0])] * 16, abs=4
    )


def test_an_animation_keeps_one_contrast(tmp_path):
    clip = read_clip(
        write_frames(tmp_path / "a.apng", map(approaching, range(20)), "gray16be", "apng")
    )

    assert len(clip.frames) == 20
    assert len({int(frame[FLOOR][0]) for frame in clip.frames}) == 1
    assert "contrast was scaled" in clip.warnings[0]


def test_a_live_camera_holds_its_contrast_and_then_follows_the_scene():
    recent = _RecentContrast()

    def white_at(second, values):
        return recent.update(av.VideoFrame.from_ndarray(values, "gray16le"), second).levels[1]

    assert [white_at(second, DEPTH // (1 + bool(second))) for second in range(10)] == [2500] * 10
    assert [white_at(second, DEPTH // 2) for second in range(10, 30)][-1] == 1250


@pytest.mark.parametrize("values", [scene(3000, 20_000, 64_000), scene(40_000, 15_000, 25_000)])
def test_an_ordinary_16_bit_photo_or_video_stays_as_it_is(tmp_path, values):
    colour = in_colour(values, (1, 0.8, 0.5))
    for clip in (
        read_picture(tmp_path / "a.png", values),
        read_picture(tmp_path / "a.tiff", (values / 65535).astype(np.float32)),
        read_clip(write_frames(tmp_path / "a.mkv", [values] * 2)),
        read_clip(write_frames(tmp_path / "colour.png", [colour], "rgb48be", "png")),
    ):
        np.testing.assert_allclose(clip.frames[0][..., 0], values / 257, atol=1.5)
        assert not clip.warnings


@pytest.mark.parametrize("pixel_format", ["yuv420p10le", "gray10le", "yuv444p12le"])
def test_a_dark_video_from_a_camera_stays_dark(tmp_path, pixel_format):
    night = in_colour(scene(4, 10, 20, np.uint8))
    path = write_frames(tmp_path / "a.mkv", [night] * 2, pixel_format, "ffv1", "rgb24")

    clip = read_clip(path)

    assert (clip.frames[0].max(), clip.warnings) == (pytest.approx(20, abs=2), ())


def test_any_values_give_usable_levels():
    chance = np.random.default_rng(0)
    odd = [0, 1, -1, 65535, np.nan, np.inf, -np.inf, 3.4e38, -3.4e38, 1e-20, 0.5, 2500]
    for _ in range(500):
        values = chance.choice(odd, chance.integers(1, 6)).astype(np.float32)
        if levels := for_high_bits([values], chance.choice([1, 65535])).levels:
            assert levels[0] < levels[1]
            shades = to_8_bits(np.sort(values[np.isfinite(values)]), *levels).astype(int)
            assert (np.diff(shades) >= 0).all()
            assert shades[0] < shades[-1]


def drawn_on_clear(colour, left=24):
    pixels = np.zeros((64, 64, 4), np.uint8)
    pixels[24:40, left : left + 16] = (*colour, 255)
    return pixels


def write_clear(path, colour):
    frames = [drawn_on_clear(colour, left) for left in (24, 25)]
    if path.suffix == ".mov":
        return write_video(path, [0, 1], "png", paint=frames.__getitem__, pixel_format="rgba")
    first, second = map(Image.fromarray, frames)
    more = {"save_all": True, "append_images": [second]} if path.stem == "moving" else {}
    (first.convert("LA") if path.stem == "grey" else first).save(path, lossless=True, **more)
    return path


@pytest.mark.parametrize("name", ["a.png", "grey.png", "a.gif", "moving.webp", "a.mov"])
@pytest.mark.parametrize(("shade", "behind"), [(255, GREY), (240, GREY), (0, 255)])
def test_what_is_drawn_on_transparency_stays_visible(tmp_path, name, shade, behind):
    path = write_clear(tmp_path / name, (shade,) * 3)

    clip = read_clip(path)

    assert (clip.frames[0][BOX][0], clip.frames[0][FLOOR][0]) == (shade, behind)
    assert ["over grey" in warning for warning in clip.warnings] == [True] * (behind == GREY)
    preview = read_clip(playable_preview(path, tmp_path).path)
    assert preview.frames[0][FLOOR][0] == pytest.approx(behind, abs=4)


def test_a_thin_white_line_on_a_large_clear_picture_is_seen(tmp_path):
    pixels = np.zeros((1500, 1500, 4), np.uint8)
    pixels[701] = 255

    assert "over grey" in read_picture(tmp_path / "a.png", pixels).warnings[0]


def test_a_picture_that_is_all_transparent_is_said_to_be_blank(tmp_path):
    clip = read_picture(tmp_path / "a.png", drawn_on_clear((9, 9, 9)) * np.uint8([1, 1, 1, 0]))

    assert "transparent all over, so it looks blank" in clip.warnings[0]
