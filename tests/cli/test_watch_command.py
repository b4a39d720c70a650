import json
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest

from cosmos_demo.cli import main
from cosmos_demo.examples import EXAMPLES
from tests.support.asking import write_ramp
from tests.support.scripted_server import Reply
from tests.support.serving import question_in

PICTURE = str(EXAMPLES / "robot_arm.jpg")
PEOPLE = {
    "type": "object",
    "properties": {"people": {"type": "integer"}},
    "required": ["people"],
    "additionalProperties": False,
}


@pytest.mark.slow
def test_each_answer_is_a_line_at_once_and_a_camera_that_drops_is_taken_up_again(
    scripted, tmp_path
):
    server, clip = scripted(), write_ramp(tmp_path / "loop.mp4", 0.5)
    server.chat(["Yes, a person."])
    command = ["watch", clip, "Is anyone there?", "--json", "--every=0.5", "--server", server.url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "cosmos_demo", *command], **pipes) as watching:
        (deadline := threading.Timer(120, watching.kill)).start()
        try:
            row = json.loads(watching.stdout.readline())
            assert len(server.sent()) < 8  # Unflushed, it would come with a whole buffer of others.
            clip.rename(tmp_path / "away")
            assert any("Reconnecting" in line for line in watching.stderr)
            server.chat(["No."])
            (tmp_path / "away").rename(clip)
            assert any(json.loads(line)["yes"] is False for line in watching.stdout)
            watching.terminate()
            assert watching.wait() == 0
        finally:
            deadline.cancel()
            watching.kill()
    assert (row["answer"], row["yes"], row["data"]) == ("Yes, a person.", True, None)
    assert 0 < (datetime.now(UTC) - datetime.fromisoformat(row["time"])).total_seconds() < 120


def test_an_answer_that_does_not_fit_the_schema_is_an_error_for_its_line(
    scripted, tmp_path, capsys
):
    server, schema = scripted(), tmp_path / "people.json"
    schema.write_text(json.dumps(PEOPLE))
    server.chat(['{"people": "some"}'], ['{"people": 2}'])
    options = ["--schema", str(schema), "--system", "You count.", "--seed=7", "--count=2", "--json"]
    assert main(["watch", PICTURE, "Is anyone there?", *options, "--server", server.url]) == 0
    bad, good = map(json.loads, capsys.readouterr().out.splitlines())
    assert bad["data"] is None and "people" in bad["error"]
    assert (good["data"], good["error"], good["yes"]) == ({"people": 2}, None, None)
    sent = server.sent()[-1]
    assert sent["response_format"]["json_schema"]["schema"] == PEOPLE
    assert "You count." in str(sent["messages"][0]) and sent["seed"] == 7
    assert "yes or no" not in question_in(sent)


def test_a_prompt_file_is_asked_as_written(scripted, tmp_path, capsys):
    server, prompt = scripted(), tmp_path / "prompt.txt"
    prompt.write_text("Is the {thing} there?")
    server.chat(["It\nis."])
    options = ["--prompt-file", str(prompt), "--set", "thing=arm", "--count=1"]
    assert main(["watch", PICTURE, *options, "--server", server.url]) == 0
    assert question_in(server.sent()[0]) == "Is the arm there?"
    assert capsys.readouterr().out[8:] == "  It is.\n"


def test_a_request_that_the_server_refuses_ends_the_command(scripted, capsys):
    server = scripted()
    server.chat(Reply(413))
    assert main(["watch", PICTURE, "Hm?", "--server", server.url]) == 1
    assert "too large" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4", "Hm?"], "does not exist"),
        (["0", "Hm?"], "/dev/video0"),
        ([PICTURE], "one question"),
        ([PICTURE, " "], "empty"),
        ([PICTURE, "Hm?", "--count=0"], "number of answers"),
        ([PICTURE, "Hm?", "--every=nan"], "time between"),
        ([PICTURE, "Hm?", "--max-frames=33"], "from 1 to 32"),
        ([PICTURE, "Hm?", "--schema=missing.json"], "missing.json"),
        (["/dev/video-absent", "Hm?", "--model=./no/such/folder"], "no/such/folder"),
    ],
)
def test_bad_input_is_refused_and_not_waited_out(arguments, cause, capsys):
    assert main(["watch", *arguments]) == 1
    said = capsys.readouterr()
    assert cause in said.err and not said.out
