import json

import pytest

from cosmos_demo.cli import main
from tests.support.asking import THOUGHT


@pytest.fixture
def ask(reasoner, video, capsys):
    def run(*arguments, script=THOUGHT, file=video):
        model = reasoner("qwen3_vl", *script)
        status = main(["ask", str(file), *arguments, "--model", str(model), "--max-frames", "4"])
        return status, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_only_the_answer_goes_to_standard_output(ask):
    status, out, err = ask("Safe?")
    assert (status, out) == (0, "**Yes**␣go.\n")
    assert "Road␣is␣clear." in err
    assert "tiny-qwen3_vl · onnx INT8" in err


@pytest.mark.slow
def test_json_gives_a_line_for_each_question_of_one_conversation(ask):
    _, out, _ = ask("Safe?", "Sure?", "--json")
    first, second = map(json.loads, out.splitlines())
    assert (first["reasoning"], first["answer"]) == ("Road␣is␣clear.", "**Yes**␣go.")
    assert (first["backend"], len(first["frame_times"])) == ("onnx", 4)
    assert first["model"].endswith("tiny-qwen3_vl")
    assert second["prompt_tokens"] > first["prompt_tokens"]
    assert second["cached_tokens"] > first["cached_tokens"] == 0


@pytest.mark.slow
def test_a_cut_off_thought_is_reported_with_the_flag_to_raise(ask):
    _, out, err = ask("Safe?", "--max-tokens", "2")
    assert out == ""
    assert "cut the thought off before any answer. Raise --max-tokens" in err


@pytest.mark.slow
def test_a_model_cannot_send_control_codes_to_the_terminal(ask):
    assert ask("Safe?", script=["\x1b[2JHi"])[1] == "[2JHi\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Safe?", ""], "empty"),
        (["Safe?", "--fps", "0"], "0.0"),
        (["Safe?", "--backend", "x"], "'x'"),
    ],
)
def test_a_user_error_is_one_line_and_nothing_is_answered(ask, arguments, message):
    status, out, err = ask(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_a_missing_file_is_named(ask, tmp_path):
    status, _, err = ask("Safe?", file=tmp_path / "gone.mp4")
    assert (status, err.count("\n")) == (1, 1)
    assert "gone.mp4" in err


@pytest.mark.slow
def test_the_model_can_come_from_the_environment(reasoner, video, monkeypatch, capsys):
    monkeypatch.setenv("COSMOS_DEMO_MODEL", str(reasoner("qwen3_vl", "One")))
    assert main(["ask", str(video), "Which?", "--max-frames", "2"]) == 0
    assert capsys.readouterr().out == "One\n"
