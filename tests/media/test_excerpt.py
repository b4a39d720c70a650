import threading
from contextlib import ExitStack

import av
import psutil
import pytest

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media import read_clip
from cosmos_demo.media.cutting import write_part
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.media.excerpt_footage import SHARED_FILES, ExcerptFootage
from cosmos_demo.media.limits import DEFAULT_LIMITS
from cosmos_demo.media.packets import Packets
from cosmos_demo.media.source import Source
from tests.media.scene import FPS, number_on, write_video


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("excerpts") / "shared.mp4", range(600))


def numbers(clip):
    return [number_on(frame) for frame in clip.frames]


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
@pytest.mark.parametrize(("first", "count"), [(0, 7), (33, 1), (39, 22), (587, 13)])
def test_an_excerpt_has_its_own_frames_and_no_others(shared, first, count, drift):
    start, end = max(0, first / FPS + drift), (first + count) / FPS + drift
    clip = read_clip(Excerpt(shared, start, end, FPS, "top"), fps=240, max_frames=999)
    assert numbers(clip) == list(range(first, first + count))
    assert (clip.times, clip.duration) == ([n / FPS for n in range(count)], count / FPS)


def test_a_range_counts_from_the_excerpts_start(shared):
    clip = read_clip(Excerpt(shared, 10, 12, FPS, "top"), fps=2, start=1.02, end=9)
    assert (numbers(clip), clip.times) == ([220, 230], [1, 1.5])


def test_an_excerpt_that_its_file_ends_in_is_refused(shared):
    with pytest.raises(UserError, match=r"ends at 30\.00 s, but top should run from 29"):
        read_clip(Excerpt(shared, 29, 30.05, FPS, "top"))


def test_a_late_excerpt_reads_no_more_of_the_file_than_an_early_one(shared, monkeypatch):
    read, real = [], Packets.__iter__
    read_clip(Excerpt(shared, 0, 1, FPS, "top"))
    monkeypatch.setattr(Packets, "__iter__", lambda self: (read.append(1) or p for p in real(self)))
    counts = []
    for start in (2, 25):
        read.clear()
        read_clip(Excerpt(shared, start, start + 1, FPS, "top"))
        counts.append(len(read))
    assert counts[0] == counts[1] < 100


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_a_file_that_is_kept_open_gives_the_same_frames_in_any_order(tmp_path, monkeypatch, codec):
    file, opened, real = write_video(tmp_path / "a.mp4", range(90), codec), [], av.open
    with SHARED_FILES.keeping():
        read_clip(Excerpt(file, 1, 2, FPS, "top"), stop=(stop := threading.Event()))
        stop.set()
        monkeypatch.setattr(av, "open", lambda *a, **k: opened.append(a) or real(*a, **k))
        for first in (75, 0, 38, 38, 3):
            excerpt = Excerpt(file, first / FPS, (first + 15) / FPS, FPS, "top")
            assert numbers(read_clip(excerpt, fps=99)) == list(range(first, first + 15))
            assert numbers(read_clip(excerpt, start=0.3)) == [first + 6, first + 11]
    assert not opened
    assert str(file) not in [each.path for each in psutil.Process().open_files()]


def test_a_fourth_reader_of_one_file_waits_and_can_be_stopped(shared):
    excerpt, stop = Excerpt(shared, 1, 2, FPS, "top"), threading.Event()
    footage = ExcerptFootage(Source(excerpt, DEFAULT_LIMITS, None), excerpt)
    with ExitStack() as reading:
        for _ in range(3):
            reading.callback((frames := footage.frames_at([0, 0.5], (8, 8))).close)
            next(frames)
        threading.Timer(0.1, stop.set).start()
        with pytest.raises(Stopped):
            read_clip(excerpt, stop=stop)
    assert numbers(read_clip(excerpt)) == [20, 25, 30, 35]


def test_a_part_is_saved_with_every_frame(shared, tmp_path):
    for media, start, end in [(shared, 2.0, 2.5), (Excerpt(shared, 2, 2.5, FPS, "top"), 0, None)]:
        write_part(Source(media, DEFAULT_LIMITS, None), start, end, tmp_path / "part.mp4")
        clip = read_clip(tmp_path / "part.mp4", fps=100)
        assert (numbers(clip), clip.times[0], clip.duration) == (list(range(40, 50)), 0, 0.5)
