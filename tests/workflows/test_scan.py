import json
import threading

import numpy as np
import pytest

from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.events import Found
from cosmos_demo.media import Limits, read_clip, write_mp4
from cosmos_demo.media.windows import read_windows
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.asking import write_ramp
from tests.support.serving import question_in, served_by


@pytest.fixture
def long(tmp_path):
    return write_ramp(tmp_path / "long.mp4", 100)


def test_a_range_has_the_whole_clips_times_and_its_frames(long):
    clip = read_clip(long, 2, start=60, end=63)
    assert (clip.times, clip.duration, clip.thinned) == ([60, 60.5, 61, 61.5, 62, 62.5], 100, False)
    assert [frame.mean() for frame in clip.frames] == pytest.approx(
        [2 * t for t in clip.times], abs=1.5
    )
    assert read_clip(long, start=99, end=500).times == [99, 99.25, 99.5, 99.75]
    assert read_clip(long, max_frames=1, start=100).times == [99.75]
    assert read_clip(long).thinned
    for part in ({"start": 101}, {"start": 5, "end": 5}, {"start": -1}, {"start": float("nan")}):
        with pytest.raises(UserError, match=r"ends at 100\.0 s|no time from"):
            read_clip(long, **part)


def test_windows_have_every_frame_once(long):
    options = {"total_pixels": None, "max_side": 48, "limits": Limits(), "stop": threading.Event()}
    windows = list(read_windows(long, 4, 16, start=10, end=20, **options))
    assert [(each.start, each.end) for each in windows] == [(10, 14), (14, 18), (18, 20)]
    times = [each.start + time for each in windows for time in each.clip.times]
    assert times == [10 + number / 4 for number in range(40)]
    assert windows[1].clip.frames[0].mean() == pytest.approx(28, abs=1.5)


def test_findings_get_the_whole_clips_times_and_the_answer_is_made_from_them(
    scripted, long, tmp_path, capsys
):
    server, cues = scripted(), tmp_path / "out" / "events.vtt"
    late = json.dumps(
        [{"start": 15, "end": 99, "caption": "Fades"}, {"start": 50, "caption": "Lost"}]
    )
    server.chat(
        ['[{"start": "00:02.5", "end": 3, "caption": "A flash"}]'],
        [late],
        ["A dog\nbarks."],
        ["[]"],
        ["At 42.5 s."],
    )
    flags = ["--scan", "--start=0:40", "--json", "--server", server.url, "--export", str(cues)]
    assert main(["ask", str(long), *flags, "When is the flash?"]) == 0
    line = json.loads(capsys.readouterr().out)
    assert [(each["start"], each["end"], each["caption"]) for each in line["events"]] == [
        (42.5, 43, "A flash"),
        (71, 72, "Fades"),
        (56, 72, "Lost"),
        (72, 88, "A dog barks."),
    ]
    assert (line["answer"], line["scanned_until"]) == ("At 42.5 s.", 100)
    assert "42.5 to 43.0 seconds: A flash" in question_in(server.sent()[-1])
    assert all("When is the flash?" in question_in(each) for each in server.sent())
    assert "00:00:42.500 --> 00:00:43.000\nA flash" in cues.read_text()


def test_the_findings_of_any_length_fit_one_prompt(scripted, long):
    server = scripted(context=2048)
    server.chat(["Something long happens. " * 20])
    request = AskRequest(long, "What?", AskOptions(max_frames=16), scan=True)
    events = list(AskWorkflow(served_by(server.url)).ask(request))
    assert sum(len(each.moments) for each in events if isinstance(each, Found)) == 25
    assert max(len(question_in(each)) for each in server.sent()) < 2048


@pytest.mark.slow
def test_a_local_model_scans_and_the_command_says_when_to(reasoner, long, capsys):
    flags = ["--model", str(reasoner("qwen3_vl", "Dim.")), "--no-think", "--max-frames=32"]
    assert main(["ask", str(long), "What?", *flags]) == 0
    assert "one frame every 3.2 s" in capsys.readouterr().err
    assert main(["ask", str(long), "What?", *flags, "--scan", "--end=16"]) == 0
    out, err = capsys.readouterr()
    assert out == "Dim.\n"
    assert "0:08.0 to 0:16.0  Dim." in err


def test_a_time_means_the_frame_that_a_player_shows_then(tmp_path):
    times = [0, 0.3, 0.6, 0.9, 0.97, 5, 5.1, 5.2, 9]
    write_mp4(
        file := tmp_path / "held.mp4", ((t, np.zeros((32, 32, 3), np.uint8)) for t in times), 10
    )
    for at in (0.29, 0.3, 0.5, 0.96, 3.5, 4.99, 5, 5.19, 8.9, 9.9):
        assert read_clip(file, max_frames=1, start=at).times == pytest.approx(
            [max(t for t in times if t <= at)]
        )
    assert read_clip(file, start=3.2, end=4.5).times == pytest.approx([0.97])


def test_every_finding_outlasts_an_answer_that_lists_few(scripted, long, capsys):
    server, many = (
        scripted(),
        [{"start": at, "end": at, "caption": f"No. {at}"} for at in range(15)],
    )
    server.chat([json.dumps(many)], [json.dumps(many)], [json.dumps(many[:1])])
    assert (
        main(
            [
                "ask",
                str(long),
                "--task=events",
                "--scan",
                "--end=32",
                "--json",
                "--server",
                server.url,
            ]
        )
        == 0
    )
    assert len(json.loads(capsys.readouterr().out)["events"]) == 30
