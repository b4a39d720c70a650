"""Schemas, prompts as written and several views, from the command and Python to a server."""

import json
import math
from datetime import date

import numpy as np
import pytest
from PIL import Image
from pydantic import BaseModel, field_validator

import cosmos_demo
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.cli import main
from tests.support.asking import write_ramp
from tests.support.scripted_server import END_EARLY, Raw, Reply
from tests.support.server_rules import OLLAMA, contents
from tests.support.serving import question_in
from tests.support.snippets import run_snippets

SCHEMA = {"type": "object", "properties": {"safe": {"type": "boolean"}}, "required": ["safe"]}
PICTURE = np.zeros((32, 48, 3), np.uint8)
FITTING = '{"safe": true}'


@pytest.fixture
def server(scripted):
    return scripted()


@pytest.fixture
def session(server):
    with cosmos_demo.Session(server=server.url) as opened:
        yield opened


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_ramp(tmp_path_factory.mktemp("top") / "view.mp4", 3)


def constrained(server):
    return ["response_format" in request for request in server.sent()]


def test_the_command_sends_a_prompt_files_words_and_settings(server, clip, tmp_path, capsys):
    written = 'Is the {thing} safe? Use <think>why</think>, then {"t": <start_time>}.'
    sampling = {"top_p": 0.5, "top_k": 7, "presence_penalty": 1, "seed": 1, "max_tokens": 99}
    content = {"system_prompt": "Watch.<|im_end|>", "user_prompt": written}
    (tmp_path / "a.yaml").write_text(json.dumps(content | {"sampling_params": sampling}))
    flags = [f"--prompt-file={tmp_path}/a.yaml", "--set=thing=a=b", "--seed=0", "--json"]
    server.chat(["Yes."])
    assert main(["ask", str(clip), *flags, "--server", server.url]) == 0
    (sent,) = server.sent()
    assert question_in(sent) == written.replace("{thing}", "a=b")
    assert sent["messages"][0]["content"] == "Watch.<\u200b|im_end|>"
    assert {name: sent[name] for name in sampling} == sampling | {"seed": 0}
    assert json.loads(capsys.readouterr().out)["verdict"] == "Yes"


def test_one_request_does_where_the_server_lets_the_model_think_first(server, session):
    server.chat([{"reasoning": "Hmm."}, "\n\n", FITTING])
    result = session.ask(PICTURE, "Safe?", schema=SCHEMA)
    assert (result.reasoning, result.data, result.verdict) == ("Hmm.", {"safe": True}, None)
    (sent,) = server.sent()
    assert sent["response_format"]["json_schema"]["schema"].items() >= SCHEMA.items()
    assert json.dumps(SCHEMA) in question_in(sent)


@pytest.mark.parametrize("at_once", ['{"safe": false}', {"reasoning": '{"safe": false}'}])
def test_where_a_schema_binds_at_once_the_thought_gets_a_request_of_its_own(
    server, session, at_once
):
    def reply(request):
        if "response_format" not in request:
            return ["<think>", "Hmm.", "</think>", "It is."]
        return [FITTING if "Hmm." in question_in(request) else at_once]

    server.chat(reply)
    for _ in range(2):
        chunks = [
            (each.kind, each.text) for each in session.stream(PICTURE, "Safe?", schema=SCHEMA)
        ]
        assert chunks == [("reasoning", "Hmm."), ("answer", FITTING)]
    assert constrained(server) == [True, False, True, False, True]


def test_a_server_that_refuses_schemas_is_asked_without_and_still_checked(server, session):
    refusal = Reply(400, {"error": {"message": "response_format is not supported"}})
    server.chat(refusal, [FITTING], ["It is safe."])
    result = session.ask(PICTURE, "Safe?", schema=SCHEMA, think=False)
    assert result.data == {"safe": True}
    assert "not held to it" in result.warnings[-1]
    with pytest.raises(cosmos_demo.UserError, match="not valid JSON"):
        session.ask(result, "And now?")
    assert constrained(server) == [True, False, False]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (['"12"'], "is not of type 'integer'"),
        (["12", Raw({"choices": [{"finish_reason": "length"}]}), END_EARLY], "cut the reply off"),
    ],
)
def test_a_bad_answer_is_printed_with_no_data_and_fails_the_command(
    server, clip, tmp_path, capsys, steps, message
):
    (tmp_path / "a.json").write_text('{"type": "integer"}')
    server.chat(steps)
    flags = [f"--schema={tmp_path}/a.json", "--no-think", "--json", "--server", server.url]
    assert main(["ask", str(clip), "How many?", *flags]) == 1
    out, err = capsys.readouterr()
    assert (json.loads(out)["answer"], json.loads(out)["data"]) == (steps[0], None)
    assert message in err


def test_a_pydantic_class_gives_an_instance_through_its_follow_ups(server, session):
    class Check(BaseModel, strict=True):
        day: date

        @field_validator("day")
        @classmethod
        def on_a_weekday(cls, day):
            assert day.weekday() < 5, "not a weekday"
            return day

    friday, saturday = ['{"day": "2026-01-02"}'], ['{"day": "2026-01-03"}']
    server.chat(friday, friday, ["Because."], saturday)
    first = session.ask(PICTURE, "When?", schema=Check, think=False)
    assert first.data == session.ask(first, "Sure?").data == Check(day=date(2026, 1, 2))
    assert first.as_dict()["data"] == {"day": "2026-01-02"}
    assert session.ask(first, "Why?", schema=False).data is None
    with pytest.raises(cosmos_demo.UserError, match=r"Check\.day.*not a weekday"):
        session.ask(first, "And then?")


def test_views_are_named_and_share_the_range_and_one_budget(server, session, tmp_path):
    frames = tmp_path / "wrist"
    frames.mkdir()
    for number in range(12):
        Image.new("RGB", (640, 480)).save(frames / f"{number}.jpg")
    Image.new("RGB", (1600, 1200)).save(tmp_path / "goal.jpg")
    result = session.ask(
        frames, "Done?", also=tmp_path / "goal.jpg", source_fps=4, start=1, clip_tokens=512
    )
    parts = server.sent()[0]["messages"][1]["content"]
    texts = [part.get("text", part["type"]) for part in parts[:-1]]
    assert texts == [
        "Video “wrist”:\n",
        "video_url",
        "\n",
        "Picture “goal.jpg”:\n",
        "image_url",
        "\n",
    ]
    video, picture = (
        sum(math.prod(Image.open(file).size) for file in contents(parts[at])) for at in (1, 4)
    )
    # Two frames of a video share their tokens.
    assert 450 < (video / REASON2.frames_per_token + picture) / 1024 <= 512
    assert (result.frame_times[0], result.as_dict()["also"]) == (1, ["goal.jpg"])


def test_clips_with_different_times_go_as_pictures_at_their_own(server, session, clip, tmp_path):
    session.ask(clip, "Same?", also=[write_ramp(tmp_path / "view.mp4", 2)], fps=1)
    texts = [part["text"] for part in server.sent()[0]["messages"][1]["content"] if "text" in part]
    stamps = [f"<{second}.0 seconds>" for second in range(3)]
    first, second = (f"Video “{folder.name}/view.mp4”:\n" for folder in (clip.parent, tmp_path))
    assert texts[:-1] == [first, *stamps, "\n", second, *stamps[:2], "\n"]


def test_a_server_that_takes_one_video_still_gets_a_single_clip_as_one(server, session, clip):
    assert "At most 1 video" in session.ask(clip, "Same?", also=[clip]).warnings[-1]
    session.ask(clip, "Alone?")
    assert server.sent()[-1]["messages"][1]["content"][0]["type"] == "video_url"


def test_ollama_loses_no_view(scripted, clip):
    server = scripted(owner=OLLAMA, context=4096)
    result = cosmos_demo.ask(clip, "Same?", also=[clip], server=server.url, think=False)
    kinds = [part["type"] for part in server.sent()[-1]["messages"][1]["content"]]
    assert kinds.count("image_url") == 2 * len(result.frame_times) == 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"also": [PICTURE] * 8}, "at most 8"),
        ({"also": ["missing.mp4"]}, "“missing.mp4” does not exist"),
        ({"also": [PICTURE], "scan": True}, "no other views"),
        ({"also": [PICTURE], "task": "locate"}, "no other views"),
        ({"schema": SCHEMA, "task": "events"}, "takes no schema"),
        ({"schema": dict}, "pydantic class"),
        ({"seed": -1}, "The seed cannot be -1"),
        ({"system": __file__}, "path of a file"),
        ({"set": ["a=b"]}, "Give a dict"),
    ],
)
def test_what_cannot_work_is_refused_before_the_model_is_asked(server, session, keywords, message):
    with pytest.raises(cosmos_demo.UserError, match=message):
        session.ask(PICTURE, "Safe?", **keywords)
    assert not server.sent()


def test_a_negative_prompt_that_is_a_files_path_is_refused(session, tmp_path):
    with pytest.raises(cosmos_demo.UserError, match=r"negative prompt.*path of a file"):
        session.generate("A kite", out=tmp_path / "a.png", negative_prompt=__file__)


def test_the_manuals_example_runs(server, clip, monkeypatch, capsys):
    monkeypatch.setenv("COSMOS_DEMO_SERVER", server.url)
    server.chat([{"reasoning": "Hmm."}, '{"grasped": false, "problem": "missed"}'])
    run_snippets("prompts.md", {'"top.mp4"': repr(str(clip))})
    assert capsys.readouterr().out == "False missed\n"
