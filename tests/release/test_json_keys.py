"""The JSON that commands and endpoints give keeps the release's keys, and their types."""

import json
import urllib.request
from contextlib import closing

import pytest
from gradio_client import Client, handle_file

from cosmos_demo.cli import main
from tests.release.released import assert_keeps_keys, lost_keys, released
from tests.support.asking import THOUGHT

ANSWERS = {
    "events": '[{"start": 0.5, "end": 1.5, "caption": "It moves"}]',
    "locate": '[{"bbox_2d": [100, 200, 300, 400], "label": "block"}]',
    "trajectory": '[{"point_2d": [100, 200], "label": "gripper trajectory"}]',
    "safe": "The situation is safe.",
}


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.slow
def test_ask_and_its_export(printed, reasoner, video, tmp_path):
    model, export = reasoner("qwen3_vl", *THOUGHT), tmp_path / "export.json"
    options = ("--model", model, "--max-frames", 2, "--json", "--export", export)
    assert_keeps_keys("ask", printed("ask", video, "Safe?", *options))
    assert_keeps_keys("export", json.loads(export.read_text()))
    assert json.loads(export.read_text())["format"] == 1


@pytest.mark.parametrize("task", ANSWERS)
def test_ask_with_a_task(printed, scripted, video, task):
    server = scripted()
    server.chat([ANSWERS[task]])
    options = ("--task", task, "--server", server.url, "--max-frames", 2, "--no-think", "--json")
    assert_keeps_keys(f"ask {task}", printed("ask", video, "the block", *options))


@pytest.mark.slow
def test_eval(printed, scripted):
    server = scripted()
    server.chat(["A"])
    options = ("--server", server.url, "--per-kind", 1, "--max-frames", 2, "--no-think", "--json")
    assert_keeps_keys("eval", printed("eval", *options))


def test_doctor(printed, hub):
    assert_keeps_keys("doctor", printed("doctor", "--assume", "agx-orin", "--json"))


@pytest.mark.slow
def test_doctors_smoke_test(printed, hub, reasoner):
    models = ("--model", reasoner("qwen3_vl", *THOUGHT[-2:]), "--generator", "pocket")
    assert_keeps_keys("doctor smoke", printed("doctor", "--smoke", "--json", *models)["smoke"])


@pytest.mark.slow
def test_generate_and_its_best_of(printed, scripted, tmp_path):
    command = ("generate", "A ball", "--model", "pocket", "--steps", 1, "--json", "--out")
    assert_keeps_keys("generate", printed(*command, tmp_path / "a.png"))
    judge = scripted()
    judge.chat(["Score: 4"])
    ranked = printed("--server", judge.url, *command, tmp_path / "b.mp4", "--best-of", 2)
    assert_keeps_keys("generate best-of", ranked)


@pytest.mark.slow
def test_the_endpoints(start_app, reasoner, video, tmp_path):
    url = start_app(reasoner("qwen3_vl", *THOUGHT))
    with urllib.request.urlopen(f"{url}healthz") as reply:
        assert_keeps_keys("/healthz", json.load(reply))
    quiet = {"verbose": False, "analytics_enabled": False}
    with closing(Client(url, download_files=tmp_path, **quiet)) as client:
        offered = client.view_api(print_info=False, return_format="dict")["named_endpoints"]
        for name, old in released("endpoints").items():
            new = [
                (each["parameter_name"], each["parameter_default"])
                for each in offered[name]["parameters"]
            ]
            assert new[: len(old)] == list(old.items())
            assert all(
                each["parameter_has_default"] for each in offered[name]["parameters"][len(old) :]
            )
        asking = client.submit(handle_file(video), "Safe?", max_frames=2, api_name="/ask")
        assert_keeps_keys("/ask", asking.result())
        assert_keeps_keys("/ask so far", asking.outputs()[0])
        making = client.submit("A ball", steps=1, api_name="/generate")
        file, record = making.result()
        assert file.endswith(".png")
        assert_keeps_keys("/generate", record)
        assert_keeps_keys("/generate so far", making.outputs()[0][1])


def test_a_lost_key_and_a_changed_type_are_noticed():
    old = {"a": [{"b": 1, "c": "text"}], "d": None}
    assert not list(lost_keys(old, {"a": [{"b": 0.5, "c": "", "e": 1}], "d": 1}, ""))
    assert len(list(lost_keys(old, {"a": [{"b": "1"}]}, ""))) == 3
