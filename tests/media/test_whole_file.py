"""No part of a file is dropped in silence: it is read, or a warning says that it was not."""

import av
import pytest

from cosmos_demo.media import playable_preview, read_clip, read_ending
from tests.media.scene import FPS, HEIGHT, WIDTH, assert_true_to_scene, draw, number_on, write_video

LIVE_WEBM = {"codec": "libvpx", "container_options": {"live": "1"}}


def fragmented(*flags):
    return {"container_options": {"movflags": "+".join(["frag_keyframe", "empty_moov", *flags])}}


def joined(path, counts, **settings):
    """Recordings of so many frames, each with a clock that starts at zero, joined as `cat` does."""
    parts, first = [], 0
    for count in counts:
        write_video(path, range(first, first + count), start=-first / FPS, **settings)
        parts.append(path.read_bytes())
        first += count
    path.write_bytes(b"".join(parts))
    return path


@pytest.mark.parametrize("counts", [(40, 40), (80, 20)], ids=str)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("live.webm", LIVE_WEBM),
        ("indexed.webm", {"codec": "libvpx"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_joined_recordings_are_read_one_after_the_other(tmp_path, name, settings, counts):
    path, seconds = joined(tmp_path / name, counts, **settings), sum(counts) / FPS

    for each in (path, playable_preview(path, tmp_path).path):
        clip = read_clip(each)
        assert_true_to_scene(clip)
        assert (clip.duration, len(clip.frames), clip.warnings) == (seconds, 4 * seconds, ())
    assert each != path  # A browser would stop at the first one's end.
    assert number_on(read_clip(path, start=seconds - 0.5).frames[0]) == sum(counts) - 10
    assert number_on(read_ending(path, 1, FPS).frames[0]) == sum(counts) - 1


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {}),
        ("a.mov", {"container_options": {"movflags": "faststart"}, "sound": "aac"}),
        ("fragments.mp4", fragmented()),
        ("browser.mp4", fragmented("default_base_moof")),
        ("a.flv", {}),
        ("a.wmv", {"codec": "wmv2"}),
    ],
)
def test_a_joined_recording_that_cannot_be_read_is_named(tmp_path, name, settings):
    path = joined(tmp_path / name, (40, 60), **settings)

    clip = read_clip(path)

    assert_true_to_scene(clip)
    assert clip.duration == pytest.approx(2)
    assert "joined end to end, and only its first 2 s" in clip.warnings[0]
    assert read_clip(playable_preview(path, tmp_path).path).duration == pytest.approx(2)


@pytest.mark.parametrize("settings", [LIVE_WEBM, {"codec": "libvpx"}], ids=["live", "indexed"])
def test_a_third_recording_is_read_or_named(tmp_path, settings):
    clip = read_clip(joined(tmp_path / "a.webm", (20, 60, 20), **settings))

    assert_true_to_scene(clip)
    assert clip.duration == 5 or "only its first 4 s" in clip.warnings[0]


def paused(path, **settings):
    """Frames 0 to 19, then a minute of nothing, then frames 20 to 39."""
    numbers = [*range(20), *range(20 + 60 * FPS, 40 + 60 * FPS)]
    return write_video(path, numbers, paint=lambda number: draw(number % (60 * FPS)), **settings)


def test_a_pause_that_is_taken_out_is_named(tmp_path):
    path = paused(tmp_path / "a.ts", options={"bf": "0"})

    clip = read_clip(path)

    assert_true_to_scene(clip)
    assert clip.duration == 2
    [warning] = clip.warnings
    assert "1 long pause with no frames, 60 s in all" in warning
    assert "times after 1 s" in warning
    assert_true_to_scene(read_clip(playable_preview(path, tmp_path).path))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "b_frames.ts"])
def test_a_pause_in_a_file_with_one_clock_is_kept(tmp_path, name):
    clip = read_clip(paused(tmp_path / name), max_frames=256)

    assert (clip.duration, clip.times[-1], clip.warnings) == (62, 61.75, ())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_second_video_stream_is_named(tmp_path, name):
    with av.open(tmp_path / name, "w") as output:
        streams = [output.add_stream("libx264", FPS, width=WIDTH, height=HEIGHT) for _ in "ab"]
        for number in range(20):
            for offset, stream in enumerate(streams):
                frame = av.VideoFrame.from_ndarray(draw(number + 100 * offset), "rgb24")
                output.mux(stream.encode(frame))
        for stream in streams:
            output.mux(stream.encode())

    clip = read_clip(tmp_path / name)

    assert_true_to_scene(clip)
    assert "2 video streams, and only number 1 (192×96) is read" in clip.warnings[0]
    assert_true_to_scene(read_clip(playable_preview(tmp_path / name, tmp_path).path))


def test_a_stream_that_appears_part_way_is_named(tmp_path):
    usual = write_video(tmp_path / "1.ts", range(200)).read_bytes()
    other = write_video(tmp_path / "2.ts", container_options={"mpegts_start_pid": "400"})
    # Far from both ends, which is where FFmpeg looks for streams.
    (tmp_path / "a.ts").write_bytes(usual + other.read_bytes() + 4 * usual)

    assert any("stream" in warning for warning in read_clip(tmp_path / "a.ts", 0.1).warnings)
