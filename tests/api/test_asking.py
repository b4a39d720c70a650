import json
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import cosmos_demo
from cosmos_demo import Session, UserError
from cosmos_demo.cli import main
from tests.support.asking import SMOLVLM, THOUGHT
from tests.support.scripted_server import HANG
from tests.support.serving import question_in

PICTURE = np.zeros((32, 48, 3), np.uint8)


def workers():
    return [each for each in threading.enumerate() if each.name == "cosmos-demo-work"]


@pytest.mark.slow
def test_it_gives_what_the_command_gives_and_prints_nothing(reasoner, video, capfd):
    model = reasoner("qwen3_vl", *THOUGHT)
    capfd.readouterr()
    result = cosmos_demo.ask(video, "Safe?", model=model, max_frames=np.int64(2), end=None)
    assert capfd.readouterr() == ("", "")
    assert (result.reasoning, result.answer) == ("Road␣is␣clear.", "**Yes**␣go.")
    flags = ["--model", str(model), "--max-frames=2", "--backend=torch", "--json"]
    main(["ask", str(video), "Safe?", *flags])
    printed, given = json.loads(capfd.readouterr().out), result.as_dict()
    differing = {key for key in printed | given if printed[key] != given[key]}
    assert differing <= {"first_token_seconds", "thinking_seconds", "tokens_per_second"}


def test_a_session_loads_once_and_a_follow_up_reuses_the_clip(reasoner, video):
    lines = []
    with Session(model=reasoner("qwen3_vl", *THOUGHT), progress=lines.append) as session:
        first = session.ask(str(video), "Safe?", max_frames=2)
        assert any(line.startswith("Loading") for line in lines)
        lines.clear()
        stream = session.stream(first, "Sure?")
        chunks, second = list(stream), stream.result()
    assert not any(line.startswith("Loading") for line in lines)
    assert second.frame_times == first.frame_times
    assert second.as_dict()["cached_tokens"] > 0
    for kind in ("reasoning", "answer"):
        assert "".join(each.text for each in chunks if each.kind == kind) == getattr(second, kind)


def test_only_a_follow_up_carries_the_conversation(scripted, video):
    server = scripted()
    server.chat(["One."], ["Two."], ["Three."], ["Four."])
    with Session(server=server.url) as session:
        first = session.ask(video, task="caption", max_frames=2, max_tokens=7)
        session.ask(session.ask(first, "And?"), "Then?", max_tokens=9).export("talk.json")
        session.ask(video, "New?", max_frames=2)
    assert [len(each["messages"]) for each in server.sent()] == [2, 4, 6, 2]
    assert [each["max_tokens"] for each in server.sent()[:3]] == [7, 7, 9]
    assert question_in(server.sent()[1]).startswith("And?")
    turns = json.loads(Path("talk.json").read_text())["turns"]
    assert [turn["answer"] for turn in turns] == ["One.", "Two.", "Three."]


def test_a_follow_up_goes_to_the_same_server_unless_another_is_named(scripted):
    server, other = scripted(), scripted()
    first = cosmos_demo.ask(PICTURE, "What?", server=server.url, server_dialect="other")
    third = cosmos_demo.ask(cosmos_demo.ask(first, "Why?"), "And?")
    assert [len(each["messages"]) for each in server.sent()] == [2, 4, 6]
    assert third.as_dict()["device"] == "an OpenAI-compatible server"
    assert cosmos_demo.ask(third, "So?", server=other.url).as_dict()["device"] == "vLLM"


def test_a_follow_up_keeps_the_backend_and_precision(reasoner):
    first = cosmos_demo.ask(PICTURE, "What?", model=reasoner(), precision="nvfp4", max_tokens=2)
    assert cosmos_demo.ask(first, "Why?").as_dict()["precision"] == "nvfp4"
    assert cosmos_demo.ask(first, "Why?", precision="fp8").as_dict()["precision"] == "fp8"


@pytest.mark.slow
def test_events_boxes_and_verdicts_are_read_and_doubts_are_warnings(scripted, video, monkeypatch):
    server = scripted()
    monkeypatch.setenv("COSMOS_DEMO_SERVER", server.url)
    events = (
        '[{"start": 1, "end": 2, "caption": "Lifts"}, {"start": 90, "end": 99, "caption": "X"}]'
    )
    server.chat(
        [events], ['[{"bbox_2d": [0, 250, 500, 1000], "label": "arm"}]'], ["Unsafe: it is hot."]
    )
    listed = cosmos_demo.ask(video, task="events", max_frames=8)
    assert [(each.start, each.caption) for each in listed.events] == [(1, "Lifts"), (90, "X")]
    assert listed.warnings[-1].startswith("Outside the clip: 1:30")
    [box] = cosmos_demo.ask(PICTURE, "the arm", task="locate").boxes
    assert (box.top, box.right, box.label) == (0.25, 0.5, "arm")
    assert cosmos_demo.ask(PICTURE, task="safe").verdict == "Not safe"


def test_frames_in_memory_can_be_scanned(scripted):
    server = scripted()
    server.chat(['[{"start": 0.25, "end": 0.5, "caption": "Moves"}]'])
    frames = np.stack([PICTURE] * 20)
    result = cosmos_demo.ask(
        frames, "When?", source_fps=10, max_frames=4, scan=True, server=server.url
    )
    assert [each.start for each in result.events] == [0.25, 1.25]


def test_an_array_that_is_filled_again_is_read_again(scripted):
    server, buffer = scripted(), PICTURE.copy()
    with Session(server=server.url) as session:
        session.ask(buffer, "What?")
        buffer[:] = 255
        session.ask(buffer, "What?")
    assert server.sent()[0]["messages"] != server.sent()[1]["messages"]


@pytest.mark.download
@pytest.mark.slow
def test_a_stand_in_is_labelled():
    red = np.full((64, 64, 3), (255, 0, 0), np.uint8)
    result = cosmos_demo.ask(
        red, "What colour is this?", model=SMOLVLM, think=False, max_tokens=12, temperature=0
    )
    assert "red" in result.answer.lower()
    assert result.stand_in
    assert "stand-in, not Cosmos" in result.warnings[0]


@pytest.mark.parametrize(
    ("media", "question", "keywords", "message"),
    [
        ("gone.mp4", "What?", {}, "gone.mp4” does not exist"),
        (PICTURE, "", {}, "question is empty"),
        (PICTURE, ["One?", "Two?"], {}, "Give one string"),
        (PICTURE, "", {"task": "count"}, "no task called 'count'"),
        (PICTURE, "", {"task": "events"}, "A picture has no events"),
        (PICTURE, "What?", {"start": "1:30"}, "start cannot be '1:30'"),
        ([PICTURE] * 3, "What?", {}, "3 frames have no frame rate.*source_fps"),
    ],
)
def test_a_mistake_is_a_user_error(session, media, question, keywords, message):
    with pytest.raises(UserError, match=message):
        session.ask(media, question, **keywords)


def test_an_unknown_keyword_is_not_ignored(session):
    with pytest.raises(TypeError, match=r"'no_think'\. Use .* think"):
        session.ask(PICTURE, "What?", no_think=True)


@pytest.mark.parametrize("how", ["close", "drop", "close the session"])
def test_an_abandoned_stream_hangs_up_and_leaves_no_thread(scripted, how):
    server, before = scripted(), workers()
    server.chat(["So far, and then ", HANG])
    with Session(server=server.url) as session:
        stream = session.stream(PICTURE, "What?", think=False)
        next(stream)
        if how == "drop":
            del stream
        else:
            (stream if how == "close" else session).close()
            with pytest.raises(UserError, match="closed"):
                stream.result()
        assert server.hung_up.wait(10)
    assert set(workers()) <= set(before)
    with pytest.raises(UserError, match="session is closed"):
        session.ask(PICTURE, "What?")


def test_ctrl_c_stops_the_model_and_the_session_goes_on(reasoner, steps):
    def interrupt():
        steps.slow_down(0.01)
        signal.raise_signal(signal.SIGINT)

    with Session(model=reasoner()) as session:
        steps.before = interrupt
        with pytest.raises(KeyboardInterrupt):
            session.ask(PICTURE, "What?", max_tokens=1000, temperature=0)
        assert session.ask(PICTURE, "What?", max_tokens=2).finish == "length"
    assert steps.count < 200
