import argparse
import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel, model_validator

import cosmos_demo
from cosmos_demo.api.datasets import DatasetKeywords
from cosmos_demo.cli import batch, eval
from cosmos_demo.media import write_png
from tests.support.lerobot import write_lerobot
from tests.support.snippets import run_snippets


class Grasp(BaseModel):
    held: bool


@pytest.mark.parametrize(
    ("command", "function"), [(batch, cosmos_demo.batch), (eval, cosmos_demo.evaluate)]
)
def test_every_flag_is_a_keyword(command, function):
    command.configure(parser := argparse.ArgumentParser())
    flags = [flag for flag in parser._option_string_actions if flag.startswith("--")]
    names = {flag[2:].removeprefix("no-").replace("-", "_") for flag in flags}
    keywords = {*inspect.signature(function).parameters, *DatasetKeywords.__annotations__}
    assert names - keywords <= {"help", "json", "at", "per_kind"}


def test_episodes_stored_as_pictures_are_labelled_with_a_pydantic_class(scripted):
    server, shown = scripted(), []
    server.chat(['{"held": true}'])
    write_lerobot(Path("robot"), "v3.0", (6, 11), dtype="image")
    keywords = {"episodes": True, "cameras": "top", "schema": Grasp, "server": server.url}
    keywords |= {"think": False, "out": "rows.jsonl", "export": Path("train.json")}

    result = cosmos_demo.batch("robot", "{task}?", **keywords, progress=shown.append)

    assert (result.answers, result.errors) == (2, 0)
    assert [(row["episode"], row["frame_times"], row["data"]) for row in result.rows()] == [
        (0, [0, 0.25], {"held": True}),
        (1, [0, 0.25, 0.5], {"held": True}),
    ]
    assert "Asking · 2 of 2" in shown
    assert all(Path(each["video"]).is_file() for each in json.loads(Path("train.json").read_text()))
    assert "Keeping 2 rows that rows.jsonl already has." in (
        cosmos_demo.batch("robot", "{task}?", **keywords).notes
    )


def test_a_classs_own_validators_make_an_error_row(scripted):
    class Held(Grasp):
        @model_validator(mode="after")
        def must_hold(self):
            assert self.held, "it must hold"
            return self

    server = scripted()
    server.chat(['{"held": false}'], ['{"held": true}'])
    write_png(Path("a.png"), np.zeros((32, 32, 3), np.uint8))
    Path("m.csv").write_text("file\na.png\na.png")
    keywords = {"schema": Held, "server": server.url, "think": False, "parallel": 1}

    bad, good = cosmos_demo.batch("m.csv", "Held?", out="rows.jsonl", **keywords).rows()

    assert "it must hold" in bad["error"]
    assert (bad["invalid_answer"], good["data"]) == ('{"held": false}', {"held": True})


def test_the_manuals_snippets_run(scripted, monkeypatch, capsys):
    server = scripted(most_videos=2)
    monkeypatch.setenv("COSMOS_DEMO_SERVER", server.url)
    server.chat(['{"succeeded": true}'])
    write_lerobot(Path("my_robot"), "v2.1", (6,))
    run_snippets("batch.md")
    assert capsys.readouterr().out == "0 {'succeeded': True}\n"

    server.chat(["Yes."])
    write_png(Path("a.png"), np.zeros((32, 32, 3), np.uint8))
    Path("labels.csv").write_text("file,answer\na.png,yes\na.png,no\n")
    score = run_snippets("eval.md", {"./my-lora": server.rules.model})["score"]
    assert (score.accuracy, score.difference.accuracy, score.wrong[0].row) == (0.5, 0, 3)
    assert json.loads(json.dumps(score.as_dict()))["compared"]["accuracy"] == 0.5
