import os
import shutil
import socket

import av
import pytest
from av.stream import Disposition
from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media import Limits, playable_preview, read_clip
from cosmos_demo.media.limits import DEFAULT_LIMITS
from tests.media.scene import add_silence, assert_true_to_scene, draw, keep_start, write_video


def assert_refused(path, cause, limits=DEFAULT_LIMITS):
    for attempt in (
        lambda: read_clip(path, limits=limits),
        lambda: playable_preview(path, path.parent / "previews", limits=limits),
    ):
        with pytest.raises(UserError, match=cause) as refusal:
            attempt()
        assert path.name in refusal.value.problem
        assert str(path.parent) not in str(refusal.value)
        assert refusal.value.remedy


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"Notes from the meeting.\n" * 200, "not a video or a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a video or a picture"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "damaged"),
    ],
    ids=["empty", "lfs", "html", "text", "postscript", "png"],
)
def test_a_file_that_is_not_media_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)

    assert_refused(tmp_path / "a.mp4", cause)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert_refused(tmp_path / "a.mp4", "does not exist")
    assert_refused(tmp_path, "is a folder")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")

    assert_refused(tmp_path / "a.mp4", "is a pipe")


def test_a_file_without_read_permission_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", [0])
    path.chmod(0)
    if os.access(path, os.R_OK):
        pytest.skip("this user can read any file")

    assert_refused(path, "permission denied")


def test_a_recording_without_its_index_is_refused(tmp_path):
    assert_refused(keep_start(write_video(tmp_path / "a.mp4"), 0.5), "cut off before its index")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.flac", "flac")])
def test_sound_with_cover_art_is_not_a_video(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as output:
        sound = output.add_stream(codec, 48_000)
        cover = output.add_stream("png", width=192, height=96, pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        output.mux(cover.encode(av.VideoFrame.from_ndarray(draw(0), "rgb24")))
        output.mux(cover.encode())
        add_silence(output, sound)

    assert_refused(tmp_path / name, "no video stream")


def test_an_unknown_codec_is_refused(forms, tmp_path):
    (tmp_path / "a.webm").write_bytes((forms / "vp9.webm").read_bytes().replace(b"V_VP9", b"V_XYZ"))

    assert_refused(tmp_path / "a.webm", "codec that cannot be decoded")


@pytest.mark.parametrize("name", ["plain.mp4", "no_duration.webm", "late_start.ts"])
@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        (Limits(max_bytes=1000), "over the limit of 1 kB"),
        (Limits(max_seconds=2), "longer than the limit of 2 s"),
        (Limits(max_pixels=10_000), "192×96 pixels, over the limit of 0.01 megapixels"),
        (Limits(max_video_pixels=10_000), "192×96 pixels"),
        (Limits(max_work_seconds=0), "took longer than the limit"),
    ],
)
def test_a_video_past_a_limit_is_refused(forms, name, limits, cause):
    assert_refused(forms / name, cause, limits)


@pytest.mark.slow
def test_a_picture_is_refused_on_its_header_alone(tmp_path):
    Image.new("1", (20_000, 20_000)).save(tmp_path / "a.png", compress_level=1)

    assert_refused(keep_start(tmp_path / "a.png", 0.01), "20000×20000 pixels")


def test_too_many_frames_are_refused(forms):
    with pytest.raises(UserError, match="over the limit of 10,000"):
        read_clip(forms / "plain.mp4", fps=1e12, max_frames=10**12)


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "template",
    [
        "ffconcat version 1.0\nfile {}\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_opens_no_other_file_or_address(forms, tmp_path, monkeypatch, template, name):
    shutil.copy(forms / "late_start.ts", tmp_path / "other.ts")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        for entry in ("other.ts", f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"):
            (tmp_path / name).write_text(template.format(entry))
            assert_refused(tmp_path / name, "is a playlist")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["concat:a.mp4", "12:30.mp4", "%d.png", "-工場 é.mp4", "bare"])
def test_a_file_name_is_only_a_name(forms, tmp_path, monkeypatch, name):
    if os.name == "nt" and ":" in name:
        pytest.skip("Windows has no such names")
    monkeypatch.chdir(tmp_path)
    shutil.copy(forms / "plain.mp4", name)

    assert_true_to_scene(read_clip(name))
