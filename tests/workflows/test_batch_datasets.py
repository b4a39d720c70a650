"""Manifests and episodes through the `batch` command, and what it exports."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.cli import main
from cosmos_demo.media import read_clip, write_png
from tests.media.scene import draw, number_on, write_video
from tests.support.lerobot import NEXT_CAMERA, write_lerobot
from tests.support.scripted_server import END_EARLY, Raw, Reply
from tests.support.server_rules import contents

SCHEMA = {"type": "object", "properties": {"done": {"type": "boolean"}}, "required": ["done"]}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_lerobot(root / "robot", "v3.0", (10, 20, 10))
    write_video(root / "a.mp4", range(40))
    write_png(root / "b.png", draw(7))
    (root / "schema.json").write_text(json.dumps(SCHEMA))
    return root


@pytest.fixture
def root(made, tmp_path):
    return shutil.copytree(made, tmp_path / "data")


@pytest.fixture
def server(scripted):
    server = scripted(most_videos=2)
    server.chat(lambda request: [f"Asked: {question_in(request)}"])
    return server


@pytest.fixture
def batch(root, server, monkeypatch):
    """Runs the command from the folder above the data, with `manifest` as m.csv."""
    monkeypatch.chdir(root.parent)

    def run(*more, manifest=None, source="data/m.csv"):
        if manifest:
            (root / "m.csv").write_text(manifest)
        flags = ["--out=out.jsonl", "--no-think", "--parallel=1", f"--server={server.url}"]
        return main(["batch", source, *more, *flags])

    return run


def question_in(request):
    return request["messages"][-1]["content"][-1]["text"]


def numbers_in(request):
    videos = [part for part in request["messages"][-1]["content"] if "video_url" in part]
    return [[number_on(np.array(Image.open(file))) for file in contents(each)] for each in videos]


def rows():
    with open("out.jsonl") as lines:  # noqa: PTH123
        return list(map(json.loads, lines))


def test_a_row_brings_its_own_question_range_and_columns(batch, server, capsys):
    manifest = (
        "file,question,start,end,answer,Part,shift name\n"
        "a.mp4,,1,1.6,yes,lid,night\n"
        'a.mp4,"Where is the {part}, as {""x"": 1}?",,,,{file},day\n'
        "b.png,,,,,,day\n"
    )
    more = ["Is the {part} on?", "--system=It is {shift name}.", "--set", "part=cap"]
    assert batch(*more, manifest=manifest) == 0

    assert [question_in(each) for each in server.sent()] == [
        "Is the lid on?",
        'Where is the {file}, as {"x": 1}?',
        "Is the cap on?",
    ]
    assert server.sent()[0]["messages"][0]["content"] == "It is night."
    first = rows()[0]
    assert (first["file"], first["row"], first["expected"]) == ("a.mp4", 2, "yes")
    assert (first["start"], first["end"]) == (1, 1.6)
    assert first["columns"] == {"Part": "lid", "shift name": "night"}
    assert first["frame_times"] == [1, 1.25, 1.5]
    assert "replaces yours in 1 row" in capsys.readouterr().err


def test_a_question_can_wrap_the_rows(batch, server):
    assert batch("{question} Be brief.", manifest="file,question\nb.png,Why?") == 0
    assert question_in(server.sent()[0]) == "Why? Be brief."


def test_an_edited_manifest_asks_only_what_is_new(batch, server, capsys):
    header = "file,question,answer,by\n"
    before = header + "b.png,One?,yes,x\nb.png,One?,yes,y\nb.png,Two?,no,x"
    assert batch(manifest=before) == 0
    edited = header + "b.png,Three?,no,x\nb.png,One?,no,z\nb.png,One?,yes,y\nb.png,One?,yes,w"
    assert batch(manifest=edited) == 0

    assert [question_in(each) for each in server.sent()[3:]] == ["Three?", "One?"]
    current = sorted(
        (r["row"], r["question"], r["expected"], r["columns"]["by"])
        for r in rows()
        if "outdated" not in r
    )
    assert current == [
        (2, "Three?", "no", "x"),
        (3, "One?", "no", "z"),
        (4, "One?", "yes", "y"),
        (5, "One?", "yes", "w"),
    ]
    assert [row["answer"] for row in rows() if "outdated" in row] == ["Asked: Two?"]
    assert "has 1 row that data/m.csv no longer asks for" in capsys.readouterr().err

    assert batch(manifest=before) == 0
    assert len(server.sent()) == 5
    assert [row.get("outdated", False) for row in rows()] == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    ("manifest", "more", "message"),
    [
        ("file\nb.png\ngone.mp4", ["Hm?"], "Row 3: data/gone.mp4 does not exist"),
        ("file,a\nb.png,1", ["Is {b} on?"], "Row 2: It has nothing to put in {b}"),
        ("file,answer\nb.png,yes", ["Is it {answer}?"], "nothing to put in {answer}"),
        ("file,question\nb.png,Hm?\nb.png,", [], "Row 3: It has no question"),
        ("file,question\nb.png,schema.json", [], "Row 2: Its question, schema.json, is the path"),
        ("file\nb.png\nrobot/meta", ["Hm?"], "Row 3: robot/meta is a folder. If it holds frames"),
        ("file\nrobot", ["Hm?"], "Row 2: robot is a LeRobot dataset. Put an episode's number"),
        ("file,episode\nrobot,3", ["Hm?"], "Row 2: robot has no episode 3"),
        ("file,episode\nrobot,0", ["Hm?", "--cameras=side"], "has no camera called 'side'"),
        ("file,episode\nchunk-000/file-000.mp4,1", ["Hm?"], "holds many episodes"),
        ("file\nb.png", ["Hm?", "--cameras=top"], "lists no episodes"),
        ("file\nb.png", [], "There is no question"),
        ("file,start,end\na.mp4,2,1", ["Hm?"], "Row 2: Its end, 1 s, is not after its start"),
        ("file\nb.png", ["Hm?", "--set=a=1"], "No question has a {a}"),
        ("file\nb.png", ["Hm?", "--also=gone.png"], "gone.png does not exist"),
        ("file\nb.png", ["Hm?", "--export=data/m.csv"], "would replace data/m.csv"),
        ("file\nb.png", ["Hm?", "--export=a.xlsx"], "Use .csv for a table"),
    ],
)
def test_bad_input_is_named_before_a_model_is_reached(
    batch, server, capsys, manifest, more, message
):
    assert batch(*more, manifest=manifest) == 1
    assert message in capsys.readouterr().err
    assert not server.requests


def test_a_missing_file_can_be_an_error_row_until_it_arrives(batch, root):
    assert batch("Hm?", "--allow-missing", manifest="file\nb.png\nc.png") == 0
    assert "does not exist" in rows()[1]["error"]
    shutil.copy(root / "b.png", root / "c.png")
    assert batch("Hm?", "--retry-errors") == 0
    assert [(row["row"], row["answer"]) for row in rows()] == [(2, "Asked: Hm?"), (3, "Asked: Hm?")]


def test_each_episode_is_a_row_from_its_own_frames_and_goes_on_after_an_outage(
    batch, server, capsys
):
    asking, working = ["Did it {task}?", "--episodes"], server.routes.copy()
    server.chat(["First."], Reply(500))
    assert batch(*asking, source="data/robot") == 1
    assert "No row was written for episode 1 and 1 more" in capsys.readouterr().err
    server.routes, server.requests = working, []
    assert batch(*asking, source="data/robot") == 0

    by_episode = {row["episode"]: row for row in rows()}
    assert len(rows()) == 3
    assert [by_episode[n]["answer"] for n in (0, 1)] == ["First.", "Asked: Did it stack block 1?"]
    assert (by_episode[1]["frame_times"], by_episode[1]["duration"]) == ([0, 0.25, 0.5, 0.75], 1)
    [sent] = [each for each in server.sent() if "block 1" in question_in(each)]
    assert numbers_in(sent) == [[10, 15, 20, 25], [NEXT_CAMERA + n for n in (10, 15, 20, 25)]]
    assert "wrist" in json.dumps(sent["messages"])

    assert batch(*asking, "--cameras=wrist", source="data/robot") == 1
    assert "made with cameras set to" in capsys.readouterr().err
    assert batch("--task=locate", "--episodes", source="data/robot") == 1
    assert "Choose fewer with --cameras" in capsys.readouterr().err
    assert batch("Did it {task}?", source="data/robot") == 1
    assert "has a {task} to fill in. Add --episodes" in capsys.readouterr().err


def test_a_manifest_can_list_episodes(batch, server, capsys):
    manifest = "file,Episode,answer,Task\nrobot,1,yes,\nrobot,0.0,no,wave\nb.png,7,no,rest"
    assert batch("{episode}: {task}?", "--cameras=wrist", "--export=t.csv", manifest=manifest) == 0

    asked = [question_in(each) for each in server.sent()]
    assert asked == ["1: stack block 1?", "0: wave?", "7: rest?"]
    assert numbers_in(server.sent()[0]) == [[NEXT_CAMERA + n for n in (10, 15, 20, 25)]]
    first = rows()[0]
    assert [first[key] for key in ("row", "episode", "expected")] == [2, 1, "yes"]
    assert batch("{episode}: {task}?") == 1
    assert "made with cameras set to" in capsys.readouterr().err


def test_answers_that_are_cut_off_are_counted_in_every_run(batch, server, capsys):
    cut = Raw({"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]})
    server.chat(["It", cut, END_EARLY], ["Whole."])
    for _ in range(2):
        assert batch("Hm?", manifest="file\nb.png\nb.png") == 0
        assert "The token limit cut off 1 answer." in capsys.readouterr().err


def test_a_batch_begun_with_a_tasks_earlier_prompt_goes_on_with_it(batch, server, root):
    (folder := root / "clips").mkdir()
    shutil.copy(root / "b.png", folder / "1.png")
    server.chat(["Yes, all clear."])
    assert batch("--task=safe", source="data/clips") == 0
    assert batch("--task=safe", "--export=new.json", source="data/clips") == 0
    assert "Is the situation safe or unsafe?" in (root.parent / "new.json").read_text()
    [row] = rows()
    del row["job"]["reworded"]
    (root.parent / "out.jsonl").write_text(json.dumps(row))

    shutil.copy(root / "b.png", folder / "2.png")
    assert batch("--task=safe", "--export=old.json", source="data/clips") == 0
    assert question_in(server.sent()[1]).startswith("Is this safe: what is shown here? Begin")
    assert rows()[1]["verdict"] == "Safe"
    assert (root.parent / "old.json").read_text().count("Begin with yes or no") == 2


def test_a_schema_fills_columns_and_no_text_can_run_in_a_spreadsheet(batch, server, root):
    server.chat(['{"done": true}'], ['=HYPERLINK("x")'])
    manifest = "file,model,note\nb.png,-1.5,@SUM(1)\na.mp4,é, +cmd"
    assert batch("Done?", "--schema=data/schema.json", "--export=t.csv", manifest=manifest) == 0

    assert rows()[0]["data"] == {"done": True}
    assert rows()[1]["invalid_answer"] == '=HYPERLINK("x")'
    with (root.parent / "t.csv").open(encoding="utf-8-sig", newline="") as opened:
        good, bad = csv.DictReader(opened)
    assert (good["data.done"], good["label_source"]) == ("true", "model-labelled")
    assert (good["columns.model"], good["note"], good["error"]) == ("-1.5", "'@SUM(1)", "")
    assert (bad["columns.model"], bad["note"], bad["answer"]) == ("é", "'+cmd", "")
    assert "not valid JSON" in bad["error"]


def test_an_answer_that_is_a_formula_stays_text(batch, server, root):
    server.chat(['=1+1;"\n=2'])
    assert batch("Hm?", "--export=t.csv", manifest="file\nb.png") == 0
    assert '"\'=1+1;""\n=2"' in (root.parent / "t.csv").read_text()


def frames_of(file):
    return [number_on(frame) for frame in read_clip(file, fps=100).frames]


def test_a_training_set_names_files_that_hold_only_what_was_asked_about(
    batch, server, root, capsys
):
    server.chat(["Whole."], ["Part."], ["Still."], ["It falls at 1.2 seconds."], Reply(400))
    manifest = "file,start,end\na.mp4,,\na.mp4,1,1.25\nb.png,,\na.mp4,1,\nb.png,,"
    assert batch("Hm?", "--export=set/train.json", manifest=manifest) == 0

    whole, part, still = json.loads((root.parent / "set/train.json").read_text())
    assert whole == {
        "video": "../data/a.mp4",
        "images": [],
        "conversations": [
            {"from": "human", "value": "<video>\nHm?"},
            {"from": "gpt", "value": "Whole."},
        ],
        "label_source": "model-labelled",
        "model": "nvidia/Cosmos-Reason2-2B",
        "stand_in": False,
    }
    assert frames_of(root.parent / "set" / part["video"]) == list(range(20, 25))
    assert (still["image"], still["conversations"][0]["value"]) == ("../data/b.png", "<image>\nHm?")
    assert "Left out: 1 whose times count from the whole file" in capsys.readouterr().err


def test_an_episodes_views_and_a_tasks_frame_are_saved_for_training(batch, root):
    assert (
        batch("Hm?", "--episodes", "--cameras=wrist, top", "--export=t.json", source="data/robot")
        == 0
    )
    second = json.loads((root.parent / "t.json").read_text())[1]
    wrist, top = map(frames_of, second["video"])
    assert (top, wrist[0]) == (list(range(10, 30)), NEXT_CAMERA + 10)
    assert "in order: wrist, top." in second["conversations"][0]["value"]

    (root.parent / "out.jsonl").unlink()
    assert batch("--task=locate", "--export=t.json", manifest="file,start\na.mp4,1.5") == 0
    [only] = json.loads((root.parent / "t.json").read_text())
    assert frames_of(only["image"]) == [30]


def test_a_folders_own_exports_are_not_asked_about(batch, root, server):
    shutil.rmtree(root / "robot")
    for _ in range(2):
        assert batch("Hm?", "--end=1", "--export=data/t.json", source="data") == 0
    assert len(list((root / "t_clips").iterdir())) == 1
    assert [row["file"] for row in rows()] == ["a.mp4", "b.png"]


def test_with_a_frame_rate_a_folder_of_numbered_frames_is_one_clip(batch, root, server):
    for number in (8, 9, 10, 11):
        write_png(root / f"runs/one/frame{number}.png", draw(number))
    shutil.copy(root / "a.mp4", root / "runs/one/z.mp4")
    assert batch("Hm?", "--source-fps=2", source="data/runs") == 0
    assert [row["file"] for row in rows()] == ["one", "one/z.mp4"]
    assert numbers_in(server.sent()[0]) == [[8, 9, 10, 11]]
