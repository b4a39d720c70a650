import json
import threading

import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from cosmos_demo.cli import main
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.evaluation.quiz import make_quiz
from cosmos_demo.events import Progress
from cosmos_demo.models.reasoners.job import NO_CLIP
from cosmos_demo.results import Gallery
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.best_of import best_of
from cosmos_demo.workflows.evaluate import wilson_interval
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.prompt_writing import expand_prompt, prompt_template
from cosmos_demo.workflows.recipes import GenerateOptions
from tests.support.asking import answer, job
from tests.support.machines import cpu
from tests.support.serving import served_by

WHOLE = {
    "subjects": [{"description": "A ball"}],
    "background_setting": "Night",
    "temporal_caption": "It falls",
}


@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_omni", "cosmos3_edge"])
def test_a_question_with_no_picture_gets_the_stock_tokens(manager, reasoner, architecture):
    folder = reasoner(architecture)
    done = answer(manager, folder, job(NO_CLIP, "Plan a kite.", think=False, max_tokens=8))
    texts = {"system": "You are a helpful assistant.", "user": "Plan a kite."}
    messages = [
        {"role": role, "content": [{"type": "text", "text": text}]} for role, text in texts.items()
    ]
    processor = AutoProcessor.from_pretrained(folder)
    prompt = processor.apply_chat_template(
        messages, add_generation_prompt=True, enable_thinking=False
    )
    ids = torch.tensor([processor.tokenizer.encode(prompt, add_special_tokens=False)])
    stock = AutoModelForImageTextToText.from_pretrained(folder).generate(
        input_ids=ids,
        attention_mask=torch.ones_like(ids),
        mm_token_type_ids=torch.zeros_like(ids),
        max_new_tokens=8,
        do_sample=False,
    )
    assert list(done.draft.tokens) == stock[0, ids.shape[1] :].tolist()


def expanded(scripted, reply):
    server = scripted()
    server.chat([reply])
    *_, written = expand_prompt(
        AskWorkflow(served_by(server.url)), "A ball.", threading.Event(), video=True
    )
    return json.loads(written.prompt)


def test_an_expansion_keeps_only_what_the_structure_has(scripted):
    loose = WHOLE | {
        "subjects": {"description": "A ball", "location": "..."},
        "lighting": 3,
        "resolution": {"W": 1},
    }
    assert expanded(scripted, f"Sure! {json.dumps(loose)} Enjoy.") == WHOLE


@pytest.mark.parametrize(
    "reply",
    [
        "A ball.",
        json.dumps(WHOLE)[:-5],
        json.dumps(prompt_template(video=True)),
        json.dumps(WHOLE | {"subjects": []}),
        "[1]",
    ],
)
def test_an_expansion_that_is_not_whole_is_refused(scripted, reply):
    with pytest.raises(UserError, match="yours is kept"):
        expanded(scripted, reply)


@pytest.mark.slow
def test_models_that_do_not_fit_together_swap_once(reasoner, tmp_path):
    judge, roomy = str(reasoner("qwen3_vl", "Hm.")), Manager(detect=cpu)
    footprints = [
        roomy.plan(model).footprint for model in (roomy.reasoner(judge), roomy.generator("pocket"))
    ]
    tight = cpu(max(each.total for each in footprints) / 1e9 + 1e-6)
    manager, gallery = (
        Manager(detect=lambda: tight, precision="fp32"),
        Gallery(tmp_path / "gallery"),
    )
    request = GenerateRequest(
        GenerateOptions("A red ball.", "image", steps=1, seed=2**32 - 1), "pocket"
    )
    *events, ranked = best_of(
        GenerateWorkflow(manager),
        AskWorkflow(manager),
        request,
        3,
        lambda made: gallery.add(made).file,
        threading.Event(),
        judge,
    )
    stages = [
        each.stage for each in events if isinstance(each, Progress) and "Loading" in each.stage
    ]
    assert list(dict.fromkeys(stages)) == [
        "Take 1 of 3: Loading Pocket",
        "Judging take 1 of 3: Loading tiny-qwen3_vl",
    ]
    assert list(manager.loaded()) == [judge]
    assert [(take.saved.record.recipe.seed, take.score) for take in ranked.takes] == [
        (2**32 - 1, None),
        (0, None),
        (1, None),
    ]


@pytest.mark.slow
def test_the_command_expands_and_keeps_the_best_take(scripted, tmp_path, capsys):
    server, out = scripted(), tmp_path / "ball.png"
    still = WHOLE | {"comprehensive_t2i_caption": "A red ball"}
    server.chat([json.dumps(still)], ["Physics: 5"], ["Physics: 2\nPrompt: 3"])
    flags = ["--expand", "--best-of=2", "--seed=1", "--steps=1", "--json", "--model=pocket"]
    assert main(["--server", server.url, "generate", "A ball.", "--out", str(out), *flags]) == 0
    record = json.loads(capsys.readouterr().out)
    assert [(take["seed"], take["physics"], take["following"]) for take in record["takes"]] == [
        (2, 2, 3),
        (1, 5, None),
    ]
    assert out.read_bytes() == (tmp_path / "ball-seed-2.png").read_bytes()
    assert json.loads(record["prompt"])["background_setting"] == "Night"


@pytest.mark.slow
def test_eval_tells_a_model_that_knows_from_one_that_guesses(scripted, capsys):
    server, truths = scripted(), ["ABCD"[item.truth] for item in make_quiz(4, 0)]
    server.chat(*([truth] for truth in truths[:-1]), ["Hard to say."], ["(A)"])
    flags = ["eval", "--per-kind=4", "--max-frames=2", "--server", server.url]
    assert main([*flags, "--json"]) == 0
    overall = json.loads(capsys.readouterr().out)["scores"][-1]
    assert (overall["right"], overall["asked"], overall["unreadable"]) == (15, 16, 1)
    assert overall["low"] > overall["chance"] == 0.3125
    assert main(flags) == 0
    assert "| all | 5 of 16 | 31% | 14% to 56% | 31% | 0 |" in capsys.readouterr().out
    assert server.sent()[0]["temperature"] == 0


def test_the_interval_is_wilsons():
    from scipy.stats import binomtest

    for right, asked in [(0, 12), (7, 12), (48, 48)]:
        expected = binomtest(right, asked).proportion_ci(method="wilson")
        assert wilson_interval(right, asked) == pytest.approx(tuple(expected), abs=1e-4)
