import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from cosmos_demo.media import read_clip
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
)

# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    1: lambda frame: frame,
    2: np.fliplr,
    3: lambda frame: np.rot90(frame, 2),
    4: np.flipud,
    5: lambda frame: frame.swapaxes(0, 1),
    6: np.rot90,
    7: lambda frame: np.rot90(frame, 2).swapaxes(0, 1),
    8: lambda frame: np.rot90(frame, -1),
}


def save_turned(path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image = Image.fromarray(STORED[orientation](draw(5)))
    if path.suffix == ".heic":
        pillow_heif.encode("RGB", image.size, image.tobytes(), path, exif=exif.tobytes())
    else:
        image.save(path, exif=exif)
    return path


def save_animation(path, **options):
    first, *rest = (Image.fromarray(grainy(number)) for number in (0, 2, 4, 10, 20))
    lengths = [100, 100, 300, 500, 1000]
    first.save(path, save_all=True, append_images=rest, duration=lengths, **options)
    return path


def assert_is_the_still_scene(clip):
    assert (clip.is_picture, clip.times, clip.duration, clip.warnings) == (True, [0], 0, ())
    assert is_upright(clip.frames[0])
    assert number_on(clip.frames[0]) == 5


@pytest.mark.parametrize(
    "form",
    [
        *("RGB.jpg", "CMYK.jpg", "RGB.png", "RGBA.png", "P.png", "P.gif", "RGB.webp", "RGB.bmp"),
        *("RGB.tiff", "CMYK.tiff", "RGB.avif", "RGB.jp2", "RGB.ppm"),
    ],
)
def test_every_picture_format_is_known_by_its_content(tmp_path, form):
    Image.fromarray(draw(5)).convert(form.split(".")[0]).save(tmp_path / form)

    assert_is_the_still_scene(read_clip((tmp_path / form).rename(tmp_path / "misnamed.mp4")))


@pytest.mark.parametrize(
    ("suffix", "orientation"),
    [("jpg", orientation) for orientation in STORED]
    + [(suffix, 6) for suffix in ("png", "webp", "tiff", "avif", "heic")],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation):
    clip = read_clip(save_turned(tmp_path / f"a.{suffix}", orientation), max_side=96)

    assert_is_the_still_scene(clip)
    assert clip.frames[0].shape == (48, 96, 3)


@pytest.mark.parametrize("kind", ["MPO", "TIFF"])
def test_a_thumbnail_in_a_photo_does_not_make_it_a_video(tmp_path, kind):
    thumbnail = Image.new("RGB", (WIDTH, HEIGHT))
    thumbnail.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    photo = Image.fromarray(draw(5))
    photo.save(tmp_path / "a.jpg", kind, save_all=True, append_images=[thumbnail])

    assert_is_the_still_scene(read_clip(tmp_path / "a.jpg"))


@pytest.mark.parametrize("name", ["a.tiff", "a.heic"])
def test_further_pages_are_not_dropped_in_silence(tmp_path, name):
    first, second = Image.fromarray(draw(5)), Image.fromarray(draw(6))
    if name == "a.heic":
        pages = pillow_heif.from_pillow(first)
        pages.add_from_pillow(second)
        pages.save(tmp_path / name)
    else:
        first.save(tmp_path / name, save_all=True, append_images=[second])

    clip = read_clip(tmp_path / name)

    assert number_on(clip.frames[0]) == 5
    assert "several pages, and only the first is read" in clip.warnings[0]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_shown_over_white(tmp_path, mode):
    options = {"transparency": 0} if mode == "P" else {}
    Image.new(mode, (8, 8)).save(tmp_path / "a.png", **options)

    assert (read_clip(tmp_path / "a.png").frames[0] == 255).all()


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("a.png", np.array([[0, 32768, 65535]], np.uint16)),
        ("a.tiff", np.array([[0, 32768, 65535]], np.uint16)),
        ("twelve_bits.png", np.array([[0, 2048, 4095]], np.uint16)),
        ("a.tiff", np.array([[np.nan, 0.5, 1]], np.float32)),
    ],
)
def test_deep_grey_is_scaled_rather_than_clipped(tmp_path, name, levels):
    Image.fromarray(levels).save(tmp_path / name)

    assert read_clip(tmp_path / name).frames[0][0, :, 0].tolist() == [0, 128, 255]


def test_an_embedded_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", icc_profile=swapped)

    assert read_clip(tmp_path / "a.png").frames[0][0, 0].tolist() == pytest.approx(
        [0, 0, 255], abs=2
    )


def test_broken_metadata_does_not_spoil_a_photo(tmp_path):
    Image.fromarray(draw(5)).save(tmp_path / "a.jpg", icc_profile=b"junk", exif=b"Exif\0\0junk")

    assert_is_the_still_scene(read_clip(tmp_path / "a.jpg"))


@pytest.mark.slow
def test_a_200_megapixel_photo_is_read(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg")

    [frame] = read_clip(tmp_path / "a.jpg", max_side=400).frames

    assert frame.shape == (300, 400, 3)
    assert (frame == 90).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_picture_cut_short_gives_its_top_with_a_warning(tmp_path, name):
    Image.fromarray(grainy(5)).save(tmp_path / name)

    clip = read_clip(keep_start(tmp_path / name, 0.8))

    assert number_on(clip.frames[0]) == 5
    assert "damaged" in clip.warnings[0]


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.avif"])
def test_an_animation_is_a_video_with_its_own_frame_times(tmp_path, name):
    clip = read_clip(save_animation(tmp_path / name), fps=FPS)

    assert_true_to_scene(clip)
    assert (clip.times, clip.duration, clip.is_picture) == ([0, 0.1, 0.2, 0.5, 1], 2, False)


def test_a_gif_without_delays_plays_as_in_a_browser(tmp_path):
    first, *rest = (Image.fromarray(draw(number)) for number in range(5))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=0)

    assert read_clip(tmp_path / "a.gif").duration == 0.5


def test_an_animation_cut_short_gives_its_start_with_a_warning(tmp_path):
    clip = read_clip(keep_start(save_animation(tmp_path / "a.gif"), 0.7), fps=FPS)

    assert_true_to_scene(clip)
    assert clip.times == [0, 0.1, 0.2]
    assert "damaged" in clip.warnings[0]
