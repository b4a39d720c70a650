import json
import subprocess
import sys
import threading

import pytest

from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.results.batch_file import BatchFile
from cosmos_demo.workflows import clips
from cosmos_demo.workflows.batch import find_clips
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
    scripted, folder, out, capsys
):
    server = scripted()
    server.chat(Reply(500))
    assert main(command(folder, out, server, "--parallel=1")) == 1
    assert (len(server.sent()), rows(out)) == (5, [])
    server.chat(["One."], Reply(400, {"error": "maximum context length"}), Reply(500), ["More."])
    assert main(command(folder, out, server, "--parallel=1")) == 1
    assert "No row was written for deep/d.mp4." in capsys.readouterr().err
    assert main(command(folder, out, server)) == 0
    assert ["error" in row for row in rows(out)] == [False, True, False, False, False, False]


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
    assert find_clips(other) == [f"linked/{name}" for name in NAMES]
    assert main(command(other, out, server, "--max-tokens=9")) == 1
    assert "made with folder set to" in capsys.readouterr().err


def test_the_next_clip_is_decoded_while_the_model_works(reasoner, folder, out, steps, monkeypatch):
    read, ahead = [], []
    real = clips.read_clip
    monkeypatch.setattr(clips, "read_clip", lambda *a, **k: read.append(a) or real(*a, **k))
    model = str(reasoner("qwen3_vl", "Dim."))
    steps.before = lambda: ahead.append(wait_until(lambda: len(read) >= 2, 10) and len(read))
    assert (
        main(["batch", str(folder), "--out", str(out), "--model", model, "--no-think", "Hm?"]) == 0
    )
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
