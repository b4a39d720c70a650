"""Streams with no timestamps, and the rate that their frames are counted at."""

import threading
from fractions import Fraction

import av
import pytest
from av.bitstream import BitStreamFilterContext

from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.media import Limits, playable_preview, read_clip, read_ending
from cosmos_demo.media.windows import read_windows
from tests.media.scene import FPS, number_on, write_video

FRAMES = 150  # FFmpeg makes up times for the first 50 or so, and gives the rest none.


def with_header_rate(path, rate, target):
    """A raw H.264 stream whose header states `rate`."""
    with av.open(path) as raw:
        stream = raw.streams.video[0]
        edit = BitStreamFilterContext(f"h264_metadata=tick_rate={2 * rate}", stream)
        packets = [new for old in raw.demux() if old.size for new in edit.filter(old)]
    target.write_bytes(b"".join(map(bytes, packets)))
    return target


def copied_at_clock_rate(path, target):
    with av.open(path) as source, av.open(target, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        stream.time_base = tick = Fraction(1, 1_200_000)
        for number, packet in enumerate(each for each in source.demux() if each.size):
            packet.stream, packet.time_base = stream, tick
            packet.pts, packet.dts, packet.duration = number, number, 1
            output.mux(packet)


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    stated = write_video(folder / "stated.h264", range(FRAMES))
    with_header_rate(stated, 10**6, folder / "clock_rate.h264")
    with_header_rate(stated, 45_000, folder / "90_khz.h264")
    no_timing = {"x265-params": "log-level=none:keyint=20:pools=1:vui-timing-info=0"}
    write_video(folder / "no_rate.hevc", range(FRAMES), "libx265", options=no_timing)
    write_video(folder / "a.mjpeg", range(FRAMES), "mjpeg", pixel_format="yuvj420p")
    for name in ("copied.mp4", "copied.mkv"):
        copied_at_clock_rate(folder / "clock_rate.h264", folder / name)
    return folder


NO_RATE = ["clock_rate.h264", "90_khz.h264", "no_rate.hevc", "a.mjpeg", "copied.mp4", "copied.mkv"]


def assert_counted_at(rate, clip):
    assert clip.duration == pytest.approx(FRAMES / rate)
    assert clip.times == pytest.approx([number_on(each) / rate for each in clip.frames], abs=1e-4)
    assert clip.times[-1] >= clip.duration - 0.3


@pytest.mark.parametrize("name", NO_RATE)
def test_with_no_usable_rate_all_of_it_is_read_at_a_stated_one(streams, name):
    clip = read_clip(streams / name)

    assert_counted_at(25, clip)
    [warning] = clip.warnings
    assert "assume 25 frames a second." in warning
    assert "--source-fps" in warning


@pytest.mark.parametrize("name", [*NO_RATE, "stated.h264"])
@pytest.mark.parametrize("rate", [7, 59.94])
def test_the_users_rate_sets_the_times(streams, name, rate):
    clip = read_clip(streams / name, source_fps=rate)

    assert_counted_at(rate, clip)
    assert not clip.warnings


def test_a_plausible_rate_in_the_header_is_used_and_named(streams):
    clip = read_clip(streams / "stated.h264")

    assert_counted_at(FPS, clip)
    assert "assume 20 frames a second, as its header says" in clip.warnings[0]


def test_a_later_header_with_no_usable_rate_loses_nothing(streams, tmp_path):
    parts = [(streams / name).read_bytes() for name in ("stated.h264", "clock_rate.h264")]
    (tmp_path / "a.h264").write_bytes(b"".join(parts))

    assert read_clip(tmp_path / "a.h264").duration == pytest.approx(2 * FRAMES / FPS, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no_rate.hevc", "copied.mp4"])
def test_ranges_windows_endings_and_previews_keep_the_same_time(streams, tmp_path, name):
    path, rate = streams / name, {"source_fps": 10}

    part = read_clip(path, 1, start=12, end=14.5, **rate)
    assert (part.times, list(map(number_on, part.frames))) == ([12, 13, 14], [120, 130, 140])

    bounds = {"start": 0, "end": None, "total_pixels": None, "max_side": 192, "limits": Limits()}
    windows = read_windows(path, 1, 5, **bounds, stop=threading.Event(), **rate)
    firsts = [(window.start, number_on(window.clip.frames[0])) for window in windows]
    assert firsts == [(0, 0), (5, 50), (10, 100)]

    assert list(map(number_on, read_ending(path, 3, 5, **rate).frames)) == [145, 147, 149]
    assert_counted_at(10, read_clip(playable_preview(path, tmp_path, **rate).path))


@pytest.mark.slow
def test_a_file_with_timestamps_keeps_them_and_says_so(forms):
    clip = read_clip(forms / "plain.mp4", source_fps=5)

    assert clip.duration == 3
    assert "timestamps of its own" in clip.warnings[0]


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_an_impossible_rate_is_refused(streams, rate):
    with pytest.raises(UserError, match="source frame rate cannot be"):
        read_clip(streams / "a.mjpeg", source_fps=rate)


@pytest.mark.slow
def test_generate_takes_the_rate_of_the_clip_that_it_continues(streams, tmp_path, capsys):
    command = ["generate", "It falls.", "--video", str(streams / "no_rate.hevc"), "--steps=1"]
    for rate in ([], ["--source-fps=16"]):
        assert main([*command, "--out", str(tmp_path / "a.mp4"), "--json", *rate]) == 0
        assert ("no timestamps" in capsys.readouterr().out) == (not rate)
