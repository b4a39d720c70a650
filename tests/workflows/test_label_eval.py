import json
import shutil

import numpy as np
import pytest
from scipy.stats import binomtest

from cosmos_demo.cli import main
from cosmos_demo.media import write_png
from tests.support.scripted_server import END_EARLY, Raw, Reply

LABELS = (
    "file,question,answer\n"
    "a.png,Safe?,yes\n"
    "a.png,Moving?,Yes\n"
    "a.png,Skipped?,\n"
    'a.png,"Which? (A) Left (B) Right",right\n'
    "a.png,Which colour?,red\n"
    "a.png,Wet?,no\n"
)
# Right, wrong, right, right and unreadable.
REPLIES = (["Yes, it is."], ["No."], ["B"], ["Red."], ["Hard to say."])


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and what was printed: the result if there is one."""
    monkeypatch.chdir(tmp_path)
    write_png(tmp_path / "a.png", np.zeros((32, 32, 3), np.uint8))

    def run(*more, labels=LABELS):
        (tmp_path / "labels.csv").write_text(labels)
        status = main(["eval", "--labels=labels.csv", "--no-think", "--parallel=1", *more])
        printed = capsys.readouterr()
        if status:
            return printed.err
        return json.loads(printed.out) if "--json" in more else printed.out

    return run


def test_the_score_its_interval_the_baseline_and_the_wrong_rows(evaluate, scripted):
    server = scripted()
    server.chat(*REPLIES)
    flags = [f"--server={server.url}", "--out=answers.jsonl"]
    score = evaluate(*flags, "--json")

    assert (score["accuracy"], score["asked"], score["unreadable"]) == (0.6, 5, 1)
    interval = binomtest(3, 5).proportion_ci(method="wilson")
    assert (score["low"], score["high"]) == pytest.approx(tuple(interval), abs=1e-4)
    assert (score["majority_baseline"], score["majority_answer"]) == (0.4, "yes")
    assert score["kinds"] == {"yes or no": 3, "choice": 1, "exact text": 1}
    assert [(each["row"], each["picked"]) for each in score["wrong"]] == [(3, "no"), (7, None)]
    assert server.sent()[0]["temperature"] == 0

    # A corrected label is scored from the answers that are kept.
    table = evaluate(*flags, labels=LABELS.replace("Moving?,Yes", "Moving?,no"))
    assert len(server.sent()) == 5
    assert "| all rows | 4 of 5 | 80.0% | 37.6% to 96.4% | 40.0% (always no) |" in table
    assert "| 7 | a.png | no | unreadable: Hard to say. |" in table


def test_it_goes_on_after_an_outage(evaluate, scripted):
    server = scripted()
    flags = ["Safe?", f"--server={server.url}", "--out=answers.jsonl", "--json"]
    labels = "file,answer\na.png,yes\na.png,yes\n"
    server.chat(["Yes."], Reply(500))
    assert "No row was written for row 3" in evaluate(*flags, labels=labels)
    server.chat(["No."])
    assert [each["row"] for each in evaluate(*flags, labels=labels)["wrong"]] == [3]


def test_a_second_server_is_compared_row_by_row_and_has_its_own_key(
    evaluate, scripted, monkeypatch
):
    first, second = scripted(), scripted("my-reason2-lora")
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "one")
    monkeypatch.setenv("COSMOS_DEMO_COMPARE_SERVER_KEY", "two")
    first.chat(*REPLIES)
    second.chat(["No."], ["Yes."], ["Right."], ["red"], ["No."])
    flags = [f"--server={first.url}", f"--compare-server={second.url}", "--out=answers.jsonl"]

    score = evaluate(*flags, "--json")

    difference = score["difference"]
    assert (score["accuracy"], score["compared"]["accuracy"]) == (0.6, 0.8)
    assert score["compared"]["model"] == "my-reason2-lora"
    assert (difference["accuracy"], difference["changed"]) == (0.2, 3)
    assert (difference["gained"], difference["lost"]) == ([3, 7], [2])
    assert difference["low"] < 0 < 0.2 < difference["high"]
    assert {headers["Authorization"] for _, headers, _ in second.requests} == {"Bearer two"}
    table = evaluate(*flags)
    assert "+20.0 points" in table
    assert "do not show that either is better" in table
    assert len(first.sent()) == len(second.sent()) == 5


@pytest.mark.slow
def test_a_second_model_or_precision_on_this_machine(evaluate, reasoner):
    yes, no = (reasoner("qwen3_vl", word) for word in ("Yes", "No"))
    flags, labels = (
        ["Safe?", f"--model={yes}", "--backend=torch"],
        "file,answer\n" + "a.png,no\n" * 4,
    )
    table = evaluate(*flags, f"--compare-model={no}", labels=labels)
    assert "+100.0 points" in table
    assert "The second is better" in table

    score = evaluate(
        *flags, "--precision=fp32", "--compare-precision=BF16", "--json", labels=labels
    )
    assert (score["precision"], score["compared"]["precision"]) == ("fp32", "bf16")
    assert score["difference"]["changed"] == 0


@pytest.mark.slow
def test_a_model_that_is_trained_again_is_not_scored_on_its_old_answers(
    evaluate, reasoner, tmp_path
):
    yes, no = (reasoner("qwen3_vl", word) for word in ("Yes", "No"))
    mine = shutil.copytree(yes, tmp_path / "mine")
    flags, labels = ["Safe?", "--backend=torch", "--json"], "file,answer\na.png,no"
    alone = [*flags, "--model=mine", "--out=alone.jsonl"]
    second = [*flags, f"--model={yes}", "--compare-model=mine", "--out=both.jsonl"]
    assert evaluate(*alone, labels=labels)["accuracy"] == 0
    assert evaluate(*second, labels=labels)["compared"]["accuracy"] == 0
    (mine / "model.safetensors").touch()
    assert evaluate(*alone, labels=labels)["accuracy"] == 0

    shutil.copytree(no, mine, dirs_exist_ok=True)
    assert "The files of mine have changed" in evaluate(*alone, labels=labels)
    assert evaluate(*second, labels=labels)["compared"]["accuracy"] == 1

    # A fault of the second is found before the first is asked anything.
    (mine / "model.safetensors").unlink()
    (mine / "adapter_config.json").write_text(
        json.dumps({"peft_type": "LORA", "base_model_name_or_path": str(yes)})
    )
    assert "adapter_model" in evaluate(*second, "--out=none.jsonl", labels=labels)
    assert not (tmp_path / "none.jsonl").exists()


def test_the_report_says_when_answers_were_cut_off(evaluate, scripted):
    server = scripted()
    server.chat(["It", Raw({"choices": [{"delta": {}, "finish_reason": "length"}]}), END_EARLY])
    assert "The token limit cut off 5 answers" in evaluate(f"--server={server.url}")


def test_a_schemas_fields_are_scored_one_by_one(evaluate, scripted, tmp_path):
    fields = {"done": {"type": "boolean"}, "cups": {"type": "integer"}}
    (tmp_path / "s.json").write_text(json.dumps({"type": "object", "properties": fields}))
    server = scripted()
    server.chat(['{"done": true, "cups": 2}'], ['{"done": true, "cups": 2}'], ['{"done": 1}'])
    labels = 'file;answer\na.png;{"done": true}\n' + 'a.png;{"done": true, "cups": 3}\n' * 2
    flags = ["How?", "--schema=s.json", f"--server={server.url}", "--out=answers.jsonl"]

    score = evaluate(*flags, "--json", labels=labels)

    assert (score["right"], score["errors"], score["unreadable"]) == (1, 1, 0)
    by_field = {name: (each["right"], each["asked"]) for name, each in score["fields"].items()}
    assert by_field == {"done": (2, 3), "cups": (0, 2)}
    assert "| 3 | a.png | cups: 3 | cups: 2 |" in evaluate(*flags, labels=labels)


@pytest.mark.parametrize(
    ("labels", "more", "message"),
    [
        ("file,label\na.png,yes", ["Safe?"], "has no answer column"),
        ("file,answer\na.png,C", ["(A) Up (B) Down"], "Row 2: Its answer, 'C', is none of"),
        (LABELS, ["--compare-precision=fp8"], "A server chooses its own precision"),
        (LABELS, ["--compare-model=other"], "other"),
        (LABELS, ["--per-kind=2"], "for the built-in quiz"),
    ],
)
def test_bad_input_is_named_before_any_question(evaluate, scripted, labels, more, message):
    server = scripted()
    assert message in evaluate(*more, f"--server={server.url}", labels=labels)
    assert not server.sent()


def test_a_run_with_no_answer_at_all_has_no_score(evaluate, scripted):
    server = scripted()
    server.chat(Reply(400, {"error": "odd size"}))
    assert "Every row gave an error. Row 2" in evaluate(f"--server={server.url}")


def test_the_quiz_refuses_what_it_would_not_use(capsys):
    assert main(["eval", "--compare-precision=fp8"]) == 1
    assert "takes no --compare-precision" in capsys.readouterr().err
