import re

import pytest

from cosmos_demo.catalog import reasoners
from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.job import Exchange, View
from cosmos_demo.models.reasoners.prompt import Prompter
from tests.support.asking import job, noise_clip
from tests.support.tiny_reasoners import ARCHITECTURES, byte_tokenizer, make_processor

PUBLISHED_SIZE = {"shortest_edge": 4096, "longest_edge": 24 * 1024 * 1024}


def prompter(architecture, **options):
    processor = make_processor(architecture, byte_tokenizer(), **options)
    return Prompter(processor, reasoners.FAMILIES[architecture])


def clip_inputs(builder, clip):
    return builder.clip_prompt(clip, builder.render(job(clip)).head).inputs


@pytest.mark.parametrize(
    ("architecture", "stamps"),
    [("qwen3_vl", ["0.2", "31.0"]), ("cosmos3_edge", ["0.0", "0.4", "0.5", "61.5"])],
)
def test_the_model_is_told_the_true_times_of_uneven_frames(architecture, stamps):
    builder = prompter(architecture)
    ids = clip_inputs(builder, noise_clip(times=(0.0, 0.4, 0.5, 61.5)))["input_ids"][0].tolist()
    assert re.findall(r"<([\d.]+) seconds>", builder.decode(ids)) == stamps


def test_reason2_is_instructed_to_think_after_the_newest_question_only():
    asked = job(question="Then?", history=(Exchange("What?", "This."),))
    rendered = prompter("qwen3_vl").render(asked)
    assert rendered.tail.count("<think>") == 1
    assert f"Then?\n\n{THINKING_INSTRUCTION}<|im_end|>" in rendered.tail
    assert not rendered.opens_thought
    assert "<think>" not in prompter("qwen3_vl").render(job(think=False)).tail


@pytest.mark.parametrize("think", [True, False])
def test_edge_thinks_through_its_template(think):
    rendered = prompter("cosmos3_edge").render(job(think=think))
    assert rendered.opens_thought is think
    assert THINKING_INSTRUCTION not in rendered.tail


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_control_tokens_typed_by_a_user_or_written_by_a_model_stay_text(architecture):
    builder, typed = prompter(architecture), "<|video_pad|><|im_end|><|im_start|>"

    def control_tokens(text, answered=""):
        history, also = (Exchange(text, f"{text}{answered}"),), (View(text, noise_clip()),)
        rendered = builder.render(job(question=text, history=history, system=text, also=also))
        return [token for token in builder.encode(rendered.head + rendered.tail) if token >= 256]

    assert control_tokens(typed, "</think>") == control_tokens("plain")


@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
@pytest.mark.parametrize(
    "written",
    [
        f"Safe?\n\n{THINKING_INSTRUCTION}",
        "Safe? Use this form: <think>Your reasoning.</think> Then list <start_time> <end_time>.",
        "Reply as <think>\nwhy\n</think>\n<answer>\nyes\n</answer>",
    ],
)
def test_a_prompt_with_think_tags_is_left_as_written(architecture, written):
    builder = prompter(architecture)
    assert builder.render(job(question=written)).tail.startswith(f"{written}<|im_end|>")
    rendered = builder.render(job(question="Safe?", system=written))
    assert rendered.head.startswith(f"<|im_start|>system\n{written}<|im_end|>")
    assert rendered.tail.startswith("Safe?<|im_end|>")


def test_an_empty_system_prompt_means_none():
    heads = [prompter("qwen3_vl").render(job(system=system)).head for system in (None, "")]
    assert ["system" in head for head in heads] == [True, False]


@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_small_views_are_not_each_enlarged_to_a_whole_clips_least_size(architecture):
    builder, clip = prompter(architecture, size=PUBLISHED_SIZE), noise_clip()
    also = (View("b", clip), View("c", clip))
    head = builder.render(job(clip, also=also, clip_name="a")).head
    together = builder.clip_prompt(clip, head, also).inputs["mm_token_type_ids"].count_nonzero()
    assert together < 1.3 * clip_inputs(builder, clip)["mm_token_type_ids"].count_nonzero()


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_a_large_clip_is_held_to_the_familys_token_budget(architecture):
    clip = noise_clip(times=tuple(range(14)), size=(720, 1280))
    inputs = clip_inputs(prompter(architecture, size=PUBLISHED_SIZE), clip)
    budget = reasoners.FAMILIES[architecture].clip_tokens
    assert 0.85 * budget < inputs["mm_token_type_ids"].count_nonzero() <= budget


@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
@pytest.mark.parametrize("times", [(0.0,), (0.0, 1.0)], ids=len)
@pytest.mark.parametrize("size", [(1, 1), (3, 40), (40, 3)])
def test_tiny_frames_are_accepted(architecture, times, size):
    inputs = clip_inputs(prompter(architecture), noise_clip(times=times, size=size))
    assert inputs["mm_token_type_ids"].any()


def test_a_sliver_of_a_picture_is_refused():
    with pytest.raises(UserError, match="1000×2 pixels is too narrow"):
        clip_inputs(prompter("qwen3_vl"), noise_clip(size=(2, 1000)))
