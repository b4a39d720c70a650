import base64
import io
import json
import shutil
import subprocess
import sys
import threading
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.cli import main
from cosmos_demo.datasets import open_dataset
from cosmos_demo.errors import UserError
from cosmos_demo.media import write_png
from cosmos_demo.results.batch_file import BatchFile
from cosmos_demo.workflows import clips
from tests.media.scene import write_video
from tests.support.asking import write_ramp
from tests.support.scripted_server import HANG, Reply
from tests.support.waiting import wait_until

NAMES = ["a.mp4", "b c.MOV", "deep/d.mp4", "deep/é.mp4", "e.mp4", "f.mp4"]


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(NAMES):
        write_ramp(tmp_path / "clips" / name, 1 + number / 4)
    for other in ("labels.csv", "._a.mp4"):
        (tmp_path / "clips" / other).write_text("not a clip")
    return tmp_path / "clips"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


def rows(out):
    return [json.loads(line) for line in out.read_text().splitlines()]


def command(folder, out, server, *more):
    return ["batch", str(folder), "Safe?", "--out", str(out), "--server", server.url, *more]


def test_a_server_gets_several_at_once_and_a_bad_file_is_a_row(scripted, folder, out, capsys):
    server, together = scripted(), threading.Barrier(3, timeout=20)
    server.chat(lambda request: [together.wait() * 0, "Yes."])
    (folder / "broken.mp4").write_text("oops")
    assert main(command(folder, out, server, "--parallel=4")) == 0
    by_name = {row["file"]: row for row in rows(out)}
    assert "not a video" in by_name.pop("broken.mp4")["error"]
    assert {name: len(row["frame_times"]) for name, row in by_name.items()} == dict(
        zip(NAMES, range(4, 10), strict=True)
    )
    said = capsys.readouterr().err
    assert "7/7" in said
    assert "6 answers and 1 error" in said

    server.chat(["Mended."])
    write_ramp(folder / "broken.mp4", 1)
    assert main(command(folder, out, server)) == 0
    assert len(server.sent()) == 6
    assert main(command(folder, out, server, "--retry-errors")) == 0
    assert [row["answer"] for row in rows(out)] == ["Yes."] * 6 + ["Mended."]


@pytest.mark.parametrize(
    ("rules", "note"),
    [
        ({"trusting": False}, "--trust-request-mm-kwargs"),
        ({"model": "gemma"}, "is not a model that this app knows"),
        ({"kept": 0.01}, "dropped or shrank"),
    ],
)
def test_each_distinct_note_is_printed_once(scripted, tmp_path, video, out, capsys, rules, note):
    (folder := tmp_path / "clips").mkdir()
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(video, folder / name)
    assert main(command(folder, out, scripted(**rules), "--max-frames=2")) == 0
    assert capsys.readouterr().err.count(note) == 1


@pytest.mark.slow
def test_after_a_kill_no_row_is_lost_or_doubled(scripted, folder, out):
    server = scripted()
    server.chat(["One."], ["Two."], HANG)
    with subprocess.Popen(
        [sys.executable, "-m", "cosmos_demo", *command(folder, out, server)]
    ) as run:
        wait_until(lambda: out.exists() and out.read_text().count("\n") == 2)
        assert main(command(folder, out, server)) == 1  # One writer at a time.
        run.kill()
    with out.open("a") as torn:
        torn.write('{"format": 1, "file": "f.mp4", "answ')
    server.chat(["Later."])
    assert main(command(folder, out, server)) == 0
    assert sorted(row["file"] for row in rows(out)) == NAMES
    assert sorted(row["answer"] for row in rows(out)) == ["Later."] * 4 + ["One.", "Two."]


def test_a_clip_that_the_server_fails_on_holds_up_no_other_and_is_asked_again(
    scripted, folder, out
):
    server = scripted()
    server.chat(Reply(500))
    assert main(command(folder, out, server, "--parallel=1")) == 1
    assert (len(server.sent()), rows(out)) == (5, [])
    server.chat(["One."], Reply(400, {"error": "maximum context length"}), Reply(500), ["More."])
    assert main(command(folder, out, server, "--parallel=1")) == 0
    assert ["error" in row for row in rows(out)] == [False, True, False, False, False, False]
    assert {path.name for path in out.parent.glob(".*")} <= {".results.jsonl.lock"}


def picture_folder(tmp_path, bad, good):
    """The bad pictures sort first. Only their size tells them from the good, as `is_bad` does."""
    names = [f"a{n:02}.png" for n in range(bad)] + [f"b{n:02}.png" for n in range(good)]
    for name in names:
        write_png(tmp_path / "clips" / name, np.zeros((64, 256 if name < "b" else 64, 3), np.uint8))
    return tmp_path / "clips"


def is_bad(request):
    url = request["messages"][-1]["content"][0]["image_url"]["url"]
    with Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as picture:
        return picture.width > picture.height


def outcomes(out):
    return Counter((row["file"][0], "error" in row) for row in rows(out))


@pytest.mark.slow
@pytest.mark.parametrize(("bad", "good", "parallel"), [(12, 12, 8), (14, 1, 1), (1, 1, 1)])
def test_reruns_get_past_clips_that_always_fail_and_those_get_error_rows(
    scripted, tmp_path, out, bad, good, parallel
):
    server, folder = scripted(), picture_folder(tmp_path, bad, good)
    server.chat(lambda request: Reply(500, {"error": "odd size"}) if is_bad(request) else ["Yes."])

    # Each run that gives up has ruled out five clips or more.
    assert 0 in (main(command(folder, out, server, f"--parallel={parallel}")) for _ in range(3))

    assert outcomes(out) == {("a", True): bad, ("b", False): good}
    errors = [row["error"] for row in rows(out) if "error" in row]
    assert all("failed 3 times" in error and "odd size" in error for error in errors)


def test_a_clip_that_crashes_the_server_takes_no_other_with_it(scripted, tmp_path, out):
    server, folder, crashed = scripted(), picture_folder(tmp_path, 1, 9), threading.Event()

    def reply(request):
        if is_bad(request):
            crashed.set()
        return Reply(500) if crashed.is_set() else ["Yes."]

    server.chat(reply)
    for _ in range(6):
        crashed.clear()
        if main(command(folder, out, server)) == 0:
            break

    assert outcomes(out) == {("a", True): 1, ("b", False): 9}


def test_a_server_that_stays_down_is_held_against_no_clip(scripted, tmp_path, out, capsys):
    server, folder = scripted(), picture_folder(tmp_path, 0, 4)
    server.chat(["Yes."], Reply(500))
    for _ in range(4):
        assert main(command(folder, out, server, "--parallel=1")) == 1
    assert outcomes(out) == {("b", False): 1}
    assert "No row was written for b01.png and 2 more." in capsys.readouterr().err

    out.with_name(".results.jsonl.outages").write_text('{"format": 1, "cou')
    server.chat(["Back."])
    assert main(command(folder, out, server)) == 0
    assert outcomes(out) == {("b", False): 4}


def test_every_format_is_taken_and_the_rest_is_counted(scripted, tmp_path, capsys):
    server, folder = scripted(), tmp_path / "clips"
    write_ramp(folder / "camera.insv", 1)
    for name, codec, container in [
        ("screen.ogg", "libvpx", "ogg"),
        ("raw.m2v", "mpeg2video", "mpeg2video"),
        ("disc.VOB", "mpeg2video", "vob"),
    ]:
        write_video(folder / name, range(10), codec, container=container)
    tape = np.zeros((480, 720, 3), np.uint8)
    write_video(
        folder / "tape.dv",
        [0],
        "dvvideo",
        paint=lambda _: tape,
        pixel_format="yuv411p",
        container="rawvideo",
    )
    for name in ("moving.apng", "a.ppm", "a.pgm", "a.jp2", "saved.jfif"):
        Image.new("RGB", (64, 64)).save(folder / name)
    for name in ("a.json", "b.json", "README", "._a.ppm", ".cache/a.mp4"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("not a clip")

    for _ in range(2):
        assert main(command(folder, folder / "rows.jsonl", server)) == 0
        said = capsys.readouterr().err
        assert "Skipped 5 items: 2 hidden, 2 .json, 1 with no suffix." in said
        assert "10 answers and 0 errors. Skipped 5 items." in said


def test_a_folder_with_no_clips_says_what_it_holds(tmp_path):
    (tmp_path / "a.bag").touch()
    with pytest.raises(UserError, match=r"no videos or pictures. Skipped 1 item: 1 \.bag"):
        open_dataset(tmp_path)


def test_the_source_frame_rate_reaches_ranges_and_scans_and_is_part_of_the_job(
    scripted, tmp_path, out, capsys
):
    server, folder = scripted(), tmp_path / "clips"
    folder.mkdir()
    write_video(folder / "a.h264", range(60))
    more = ["--start=8", "--fps=1", "--scan"]

    assert main(command(folder, out, server, *more, "--source-fps=5")) == 0

    [row] = rows(out)
    assert (row["duration"], row["frame_times"]) == (12, [8, 9, 10, 11])
    assert row["scanned_until"] == 12
    assert main(command(folder, out, server, *more)) == 1
    assert "made with source_fps set to 5" in capsys.readouterr().err


@pytest.mark.slow
def test_with_no_model_named_a_batch_goes_on_with_its_own(reasoner, tmp_path, out, capsys):
    folder, model = picture_folder(tmp_path, 0, 1), str(reasoner("qwen3_vl", "Dim."))
    asking = ["batch", str(folder), "Hm?", "--out", str(out), "--no-think", "--backend=torch"]
    assert main([*asking, "--model", model]) == 0
    picture_folder(tmp_path, 0, 2)

    assert main(asking) == 0

    assert [(row["answer"], row["job"]["model"]) for row in rows(out)] == [("Dim.", model)] * 2
    assert "Going on with" in capsys.readouterr().err


def test_a_forgotten_server_does_not_load_its_model_here(scripted, tmp_path, out, capsys):
    folder = picture_folder(tmp_path, 0, 1)
    asking = command(folder, out, scripted("nvidia/Cosmos-Reason2-32B"))
    assert main(asking) == 0

    assert main(asking[:-2]) == 1

    assert "made with model set to" in capsys.readouterr().err


def test_a_name_that_is_not_utf_8_and_a_job_from_before_a_setting_go_on(out):
    with BatchFile(out, {"question": "\udce9"}).opened() as batch_file:
        batch_file.add("caf\udce9.mp4", {"error": "caf\udce9 is bad"})
        batch_file.outages["\udce9.mp4"] += 1

    with BatchFile(out, {"question": "\udce9", "source_fps": None}).opened() as batch_file:
        assert (batch_file.failed, batch_file.outages) == (
            {"caf\udce9.mp4": True},
            {"\udce9.mp4": 1},
        )


def test_a_wrong_setting_can_be_mended_and_another_folder_is_not_taken_as_done(
    scripted, folder, out, capsys
):
    server, other = scripted(), folder.with_name("val")
    server.chat(Reply(400, {"error": "max_tokens is too large"}))
    assert main(command(folder, out, server)) == 1
    server.chat(["Yes."])
    assert main(command(folder, out, server, "--max-tokens=9", "--retry-errors")) == 0
    other.mkdir()
    (other / "linked").symlink_to(folder)
    (folder / "loop").symlink_to(other)
    assert [item.file for item in open_dataset(other).items] == [f"linked/{name}" for name in NAMES]
    assert main(command(other, out, server, "--max-tokens=9")) == 1
    assert "made with folder set to" in capsys.readouterr().err


@pytest.mark.slow
def test_the_next_clip_is_decoded_while_the_model_works(reasoner, folder, out, steps, monkeypatch):
    read, ahead = [], []
    real = clips.read_clip
    monkeypatch.setattr(clips, "read_clip", lambda *a, **k: read.append(a) or real(*a, **k))
    model = str(reasoner("qwen3_vl", "Dim."))
    steps.before = lambda: ahead.append(wait_until(lambda: len(read) >= 2, 10) and len(read))
    flags = ["--out", str(out), "--model", model, "--backend=torch", "--no-think"]
    assert main(["batch", str(folder), *flags, "Hm?"]) == 0
    assert ahead[0] == 2
    assert [row["answer"] for row in rows(out)] == ["Dim."] * 6


def test_a_kill_at_any_byte_leaves_a_file_that_goes_on(out):
    with BatchFile(out, {"question": "é"}).opened() as batch_file:
        batch_file.add("a", {"answer": "雨"})
        batch_file.add("b", {"error": "bad"})
    whole = out.read_bytes()
    for length in range(len(whole)):
        out.write_bytes(whole[:length])
        with BatchFile(out, {"question": "é"}).opened() as batch_file:
            for name in sorted({"a", "b"} - batch_file.failed.keys()):
                batch_file.add(name, {"answer": "雨"} if name == "a" else {"error": "bad"})
        assert out.read_bytes() == whole


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes", "not a row"),
        ('{"file": "a"}\n', "not a row"),
        ('{"format": 2, "file": "a", "job": {}}\n', "newer"),
        ('{"format": 1, "file": "a", "job": {"question": "Other?"}}\n', "question set to 'Other"),
    ],
)
def test_a_file_that_holds_something_else_is_left_alone(out, content, message):
    out.write_text(content)
    with pytest.raises(UserError, match=message), BatchFile(out, {"question": "Safe?"}).opened():
        pass
    assert out.read_text() == content
