"""The decode loop's seed and grammar. Random weights write noise, unless they are held."""

import json
from dataclasses import replace

import pytest

from cosmos_demo.answers.schema import parse_schema
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.engines.manager import Manager
from tests.support.asking import THOUGHT, answer, job
from tests.support.machines import cpu, gpu
from tests.support.shadow_device import shadow_device

SCHEMA = parse_schema(
    {
        "type": "object",
        "properties": {"safe": {"type": "boolean"}, "who": {"enum": ["工人", "a robot"]}},
        "required": ["safe", "who"],
    }
)
BOOLEAN = parse_schema({"type": "boolean"})


def sampled(seed, max_tokens=20, **more):
    return replace(job(max_tokens=max_tokens, **more), sampling=REASON2.direct_sampling, seed=seed)


def fits(done):
    return done.finish == "complete" and SCHEMA.read(done.answer) == json.loads(done.answer)


def test_a_seed_repeats_a_reply_even_across_a_cut(reasoner, manager):
    def tokens(asked):
        return answer(manager, reasoner(), asked).draft.tokens

    cut = answer(manager, reasoner(), sampled(0, 7))
    assert tokens(sampled(0)) == tokens(sampled(0)) == tokens(sampled(0, 13, resume=cut.draft))
    assert len({tokens(sampled(seed)) for seed in (0, 1, None, None)}) == 4


@pytest.mark.slow
@pytest.mark.parametrize("think", [True, False])
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_random_weights_think_freely_and_answer_to_the_schema(
    reasoner, manager, architecture, think
):
    asked = sampled(1, 400, think=think, schema=SCHEMA, think_seconds=0.05)
    done = answer(manager, reasoner(architecture), asked)
    assert fits(done)
    assert done.draft.text.count("</think>") == think


@pytest.mark.parametrize(
    ("script", "reasoning"),
    [
        (THOUGHT, "Road␣is␣clear."),
        (["<think>", "Done."], "Done."),  # It ends inside its thought.
        (["<think>", "So", "</", "think", ">Yes"], "So</think"),  # Its tag runs into an answer.
    ],
)
def test_however_a_thought_ends_the_answer_fits(reasoner, manager, script, reasoning):
    done = answer(manager, reasoner("qwen3_vl", *script), job(schema=BOOLEAN, max_tokens=40))
    assert done.answer in ("true", "false")
    assert done.reasoning.startswith(reasoning)


def test_a_thought_without_end_leaves_room_for_the_answer(reasoner, manager):
    folder = reasoner("qwen3_vl", "<think>", "tick", "tick")
    done = answer(manager, folder, job(schema=BOOLEAN, max_tokens=40))
    assert (done.reasoning, done.answer in ("true", "false")) == ("tick" * 30, True)


@pytest.mark.slow
@pytest.mark.parametrize("think", [True, False])
def test_an_answer_continued_token_by_token_still_fits(reasoner, manager, think):
    schema = parse_schema({"const": {"who": "工 人"}})
    asked = job(think=think, schema=schema, max_tokens=2)
    done = answer(manager, reasoner("qwen3_vl", *THOUGHT), asked)
    for _ in range(60):
        if done.finish == "length":
            more = replace(asked, resume=done.draft, max_tokens=1)
            done = answer(manager, reasoner("qwen3_vl", *THOUGHT), more)
    assert (done.finish, json.loads(done.answer)) == ("complete", {"who": "工 人"})


@pytest.mark.slow
@pytest.mark.usefixtures("short_onnx_check")
def test_onnx_is_held_to_the_schema(reasoner):
    machine = replace(cpu(), onnxruntime="1.0")
    manager = Manager("onnx", lambda: machine, "fp32")
    assert fits(answer(manager, reasoner(), sampled(1, 200, think=False, schema=SCHEMA)))


@pytest.mark.slow
def test_on_cuda_a_grammar_costs_no_read_back(reasoner):
    asked = sampled(1, 200, think=False, schema=SCHEMA)
    with shadow_device("cuda") as device:
        manager = Manager("torch", lambda: gpu(24))
        answer(manager, reasoner(spread=0.1), replace(asked, max_tokens=1))
        device.counts.clear()
        done = answer(manager, reasoner(spread=0.1), asked)
    assert fits(done)
    assert device.counts["read_backs"] == done.new_tokens
    assert device.counts["operations"] <= 20 * done.new_tokens
