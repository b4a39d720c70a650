import json
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cosmos_demo.cli import main
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Answer, Progress, Thought
from tests.support.asking import job
from tests.support.scripted_server import DROP, END_EARLY, HANG, Raw, Reply
from tests.support.serving import free_port, served_by

EDGE = "nvidia/Cosmos3-Edge"


def ask(server, stop=None, patience=(), **options):
    manager = served_by(server.url, **dict(patience))
    return manager.run(manager.reasoner(), job(**options), stop)


def error(status, message="", **headers):
    return Reply(status, {"error": {"message": message}}, tuple(headers.items()))


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        ("reason2", ["<thi", "nk>A ball ", "falls.</thi", "nk>\n\nIt", " drops."]),
        ("reason2", [{"reasoning": "A ball "}, {"reasoning": "falls."}, "\n\nIt", " drops."]),
        ("reason2", [{"reasoning_content": "A ball falls.", "content": None}, "It drops."]),
        (
            "reason2",
            [{"reasoning": "A ball falls.", "reasoning_content": "A ball falls."}, "It drops."],
        ),
        (EDGE, ["A ball falls.\n</think>\n", "It drops."]),
        (EDGE, [{"reasoning_content": "A ball falls.", "content": "It"}, Raw([1]), " drops."]),
    ],
)
def test_reasoning_is_taken_from_wherever_the_server_puts_it(scripted, model, steps):
    server = scripted(model)
    server.chat(steps)
    *events, done = ask(server)
    assert (done.reasoning, done.answer, done.finish) == ("A ball falls.", "It drops.", "complete")
    assert "".join(each.text for each in events if isinstance(each, Thought)) == done.reasoning
    assert "".join(each.text for each in events if isinstance(each, Answer)) == done.answer
    assert (done.backend, done.device) == ("server", "vLLM")
    assert done.prompt_tokens == server.rules.prompt_tokens(server.sent()[0])


@pytest.mark.parametrize(
    ("model", "think", "step"),
    [
        (EDGE, True, "Yes."),
        ("reason2", False, {"reasoning": "Yes."}),
        ("reason2", True, {"reasoning_content": "Yes."}),
    ],
)
def test_a_reply_with_no_thought_is_not_lost_as_one(scripted, model, think, step):
    server = scripted(model)
    server.chat([step])
    *_, done = ask(server, think=think)
    assert (done.reasoning, done.answer) == ("", "Yes.")


@pytest.mark.parametrize(("reason", "finish"), [(None, "complete"), ("length", "length")])
def test_a_whole_unstreamed_reply_is_an_answer_with_no_speed(scripted, reason, finish):
    server, message = scripted(), {"reasoning_content": "Hm.", "content": "Yes."}
    choice = {"message": message, "finish_reason": reason}
    server.chat(Reply(200, {"choices": [choice], "usage": {"completion_tokens": 9}}))
    *_, done = ask(server)
    assert (done.reasoning, done.answer, done.finish) == ("Hm.", "Yes.", finish)
    assert (done.new_tokens, done.tokens_per_second, len(server.sent())) == (9, 0, 1)


@pytest.mark.parametrize(("model", "switch"), [("reason2", False), (EDGE, True), ("gemma", True)])
def test_vllms_parser_is_told_to_expect_a_thought_only_if_a_template_may_open_one(
    scripted, model, switch
):
    server = scripted(model)
    list(ask(server, think=True))
    assert server.sent()[0]["chat_template_kwargs"] == {"enable_thinking": switch}


@pytest.mark.slow
def test_a_terminal_shows_a_reply_with_no_think_tags_once(scripted, video, capsys, monkeypatch):
    server = scripted(EDGE)
    server.chat(["It is", " safe."])
    command = ["ask", str(video), "Safe?", "--server", server.url, "--fps=1"]
    assert main(command) == 0
    assert capsys.readouterr().out == "It is safe.\n"  # A program that reads it still gets it.
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(command) == 0
    assert "".join(capsys.readouterr()).count("It is safe.") == 1


def test_a_thought_that_is_cut_off_stays_a_thought(scripted):
    server = scripted(EDGE)
    server.chat(["Hm", Raw({"choices": [{"finish_reason": "length"}]}), DROP])
    *_, done = ask(server)
    assert (done.reasoning, done.answer, done.finish) == ("Hm", "", "length")


@pytest.mark.slow
def test_a_thought_past_its_budget_is_closed_and_handed_back_for_an_answer(scripted):
    server = scripted()
    server.chat(["<think>One.", 1, " Two.", HANG], ["Yes."])
    *_, done = ask(server, think_seconds=0.05)
    assert (done.reasoning, done.answer, done.finish) == ("One. Two.", "Yes.", "complete")
    assert server.hung_up.wait(5)
    assert "One. Two." in str(server.sent()[1]["messages"])
    assert server.sent()[1]["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize("end", [["."] * 20, [Raw({"choices": [{"finish_reason": "length"}]})]])
def test_a_fast_server_does_not_spend_every_token_on_a_thought_with_a_budget(scripted, end):
    server = scripted()
    server.chat(["<think>Hm", *end, HANG], ["Yes."])
    assert list(ask(server, think_seconds=100))[-1].answer == "Yes."


def test_stop_closes_the_stream_and_keeps_the_text(scripted):
    server, stop = scripted(), threading.Event()
    server.chat(["So far", HANG])
    for event in ask(server, stop):
        if isinstance(event, Answer):
            stop.set()
    assert (event.answer, event.finish) == ("So far", "stopped")
    assert server.hung_up.wait(5)


def test_stop_is_heard_before_the_server_has_said_anything(scripted):
    server, stop = scripted(), threading.Event()
    server.chat(lambda request: stop.set() or HANG)
    with pytest.raises(Stopped):
        list(ask(server, stop))
    assert server.hung_up.wait(5)


def test_requests_run_side_by_side_and_are_not_mixed_up(scripted):
    server, together = scripted(), threading.Barrier(12, timeout=20)

    def echo(request):
        together.wait()
        return list(request["messages"][-1]["content"][-1]["text"])

    server.chat(echo)
    manager, questions = served_by(server.url), [f"Number {n}?" for n in range(12)]

    def answer(question):
        return list(manager.run(manager.reasoner(), job(None, question, think=False)))[-1].answer

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(answer, questions)) == questions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        (error(503, "Loading model"), "still loading.*Loading model", 3),
        (Reply(502, b"<html>Bad Gateway</html>"), "behind its gateway", 3),
        (error(429), "limiting the rate", 3),
        (error(401), "wants a key.*COSMOS_DEMO_SERVER_KEY", 1),
        (error(400, "This model's maximum context length is 8192"), "too little context", 1),
        (error(400, "exceeds the available context size"), "too little context", 1),
        (error(413, "EDGELLM_INPUT_TOO_LONG"), "too little context", 1),
        (Reply(413, b"<html>"), "too large", 1),
        (error(404, "No such model"), "no such model", 1),
        (Reply(422, {"detail": "Unexpected fields"}), "refused the request.*Unexpected", 2),
        (error(500, "CUDA"), "failed. It said: CUDA", 1),
        ([Raw({"error": {"message": "Engine died"}})], "failed. It said: Engine died", 1),
        ([Raw({"choices": [{"finish_reason": "cancelled"}]}), END_EARLY], "dropped", 3),
        (Reply(200, {"error": "It passed the context length"}), "too little context", 1),
        (Reply(200, b"<html>A router</html>"), "does not answer as", 1),
        (Reply(200, {"choices": [{"message": {"content": ""}}]}), "empty reply", 1),
        ([], "empty reply", 1),
        ([END_EARLY], "empty reply", 1),
        ([Raw({"choices": [{"finish_reason": "content_filter"}]}), END_EARLY], "content filter", 1),
        ([DROP], "dropped the connection", 3),
        ([HANG], "stalled", 1),
        (HANG, "stalled", 1),
    ],
)
def test_each_fault_has_its_message_and_bounded_tries(scripted, reply, message, tries):
    server = scripted()
    server.chat(reply)
    with pytest.raises(UserError, match=message):
        list(ask(server, patience={"stall_seconds": 0.3 if message == "stalled" else 20}))
    assert len(server.sent()) == tries


def test_a_server_that_is_down_or_is_something_else(scripted):
    with pytest.raises(UserError, match="cannot be reached"):
        served_by(f"127.0.0.1:{free_port()}").reasoner()
    server = scripted()
    with pytest.raises(UserError, match="securely"):
        served_by(server.url.replace("http", "https")).reasoner()
    server.on("GET /v1/models", Reply(200, b"<html>A router</html>"))
    with pytest.raises(UserError, match="does not answer as an OpenAI"):
        served_by(server.url).reasoner()


@pytest.mark.slow
def test_a_passing_fault_is_waited_out_in_the_open(scripted):
    server = scripted()
    server.chat(error(429, **{"Retry-After": "1"}), ["Now."])
    *events, done = ask(server)
    assert done.answer == "Now."
    assert done.first_token_seconds >= 1
    assert Progress("Waiting for the server", detail="It is busy, try 2 of 3") in events


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "message"),
    [
        ([DROP], "dropped"),
        ([END_EARLY], "dropped"),
        ([HANG], "stalled"),
        ([Raw({"choices": [{"finish_reason": "content_filter"}]}), END_EARLY], "content filter"),
    ],
)
def test_text_before_a_fault_is_kept_and_never_repeated(
    scripted, video, capsys, monkeypatch, end, message
):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_TIMEOUT", "1")
    server = scripted()
    server.chat(["<think>Hm.</think>Half an", *end])
    assert main(["ask", str(video), "Safe?", "--server", server.url, "--json", "--fps=1"]) == 1
    out, err = capsys.readouterr()
    line = json.loads(out)
    assert (line["reasoning"], line["answer"], line["finish"]) == ("Hm.", "Half an", "failed")
    assert message in err
    assert len(server.sent()) == 1


@pytest.mark.parametrize("status", [401, 400])
def test_the_key_reaches_no_message_and_no_log(
    scripted, video, capsys, caplog, monkeypatch, status
):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "sk-secret")
    caplog.set_level(logging.DEBUG)
    server = scripted()
    server.chat(error(status, "Wrong key sk-secret"))
    assert main(["ask", str(video), "Safe?", "--server", server.url, "--fps=1"]) == 1
    said = "".join(capsys.readouterr()) + caplog.text
    assert "refused the" in said
    assert "sk-secret" not in said


def test_a_served_request_obeys_the_queue_limit(scripted):
    server = scripted()
    server.chat(["So far, and then ", HANG], ["Fine."])
    manager = served_by(server.url)
    manager.queue_limit.most, model = 1, manager.reasoner()
    first = manager.run(model, job(think=False), stop := threading.Event())
    next(each for each in first if isinstance(each, Answer))
    with pytest.raises(UserError, match="busy"):
        list(manager.run(model, job(think=False)))
    assert len(server.sent()) == 1
    stop.set()
    list(first)
    assert list(manager.run(model, job(think=False)))[-1].answer == "Fine."
