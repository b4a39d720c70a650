"""Several clips and pictures in one question, and the built-in tasks' grammars."""

import re

import numpy as np
import pytest
import torch
from transformers import AutoProcessor
from transformers.video_utils import VideoMetadata

from cosmos_demo.answers.schema import Schema
from cosmos_demo.catalog.reasoners import STAND_IN
from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models.reasoners.grammar import Grammars
from cosmos_demo.models.reasoners.job import View
from cosmos_demo.models.reasoners.prompt import Prompter
from tests.support.asking import SMOLVLM, answer, job, noise_clip
from tests.support.machines import laptop
from tests.support.stock import Stock
from tests.support.tiny_reasoners import SMALL_SIZE, byte_tokenizer

TOP = noise_clip(1)
GOAL = noise_clip(2, times=(0.0,), size=(96, 160))
WRIST = noise_clip(3, times=(5.0, 5.5, 9.0), size=(128, 64))


def asked_about(wrist):
    return job(TOP, think=False, clip_name="top", also=(View("goal", GOAL), View("wrist", wrist)))


def stock_tokens(folder):
    stock = Stock(folder)
    is_edge = stock.model.config.model_type == "cosmos3_edge"
    video, picture = (
        f"<|vision_start|><|{kind}_pad|><|vision_end|>" for kind in ("video", "image")
    )
    text = (
        "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
        f"Video “top”:\n{video}\nPicture “goal”:\n{picture}\nVideo “wrist”:\n{video}\n"
        "What moves?<|im_end|>\n<|im_start|>assistant\n"
    ) + "<think></think>" * is_edge
    inputs = stock.processor(
        text=[text],
        images=GOAL.frames,
        videos=[np.stack(clip.frames) for clip in (TOP, WRIST)],
        video_metadata=[
            VideoMetadata(10_000, fps=10, frames_indices=[round(10 * time) for time in clip.times])
            for clip in (TOP, WRIST)
        ],
        size={bound: pixels // 3 for bound, pixels in SMALL_SIZE.items()},
        **({} if is_edge else {"cap_pixels_per_frame": True}),
        do_sample_frames=False,
        return_metadata=True,
        return_mm_token_type_ids=True,
        return_tensors="pt",
    )
    del inputs["video_metadata"]
    written = stock.model.generate(**inputs, max_new_tokens=20, do_sample=False)
    return tuple(written[0, inputs["input_ids"].shape[1] :].tolist())


@pytest.mark.slow
@pytest.mark.usefixtures("short_onnx_check")
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_views_of_different_sizes_give_stock_tokens_in_pytorch_and_as_graphs(
    reasoner, manager, architecture
):
    folder = reasoner(architecture)
    expected, graphs = stock_tokens(folder), Manager(detect=laptop, precision="fp32")
    for backend, each in (("torch", manager), ("onnx", graphs)):
        done = answer(each, folder, asked_about(WRIST))
        assert (done.backend, done.draft.tokens) == (backend, expected)
    other = answer(manager, folder, asked_about(noise_clip(4, WRIST.times, (128, 64))))
    assert (other.cached_tokens, other.draft.tokens == expected) == (0, False)


@pytest.mark.parametrize(
    ("task", "allowed", "ruled_out"),
    [
        ("locate", '```json\n[\n\t{"bbox_2d": [0, 5, 999, 1000], "label": "cup"}\n]\n```', ""),
        ("locate", "There is no cup.", ""),
        ("locate", "[]", ""),
        ("locate", '[{"bbox_2d": [0, 5, 9, 192', "0"),
        ("locate", '[{"bbox_2d": [0, 5, 9', "]"),
        ("trajectory", 'Go: {"point_2d": [1, 2], "label": "a"}', ""),
        ("events", '[{"start": "00:03.40", "end": 6.5, "caption": "It stops."}]', ""),
        ("events", '[{"start": "', "m"),
    ],
)
def test_a_tasks_json_is_held_to_its_form_and_its_words_are_free(task, allowed, ruled_out):
    tokenizer = byte_tokenizer()
    grammars = Grammars(tokenizer, len(tokenizer), [tokenizer.eos_token_id])
    grammar = grammars.start(Schema(TASKS[task].schema, amid_text=True))
    for token in tokenizer.encode(allowed):
        grammar.accept(token)
    grammar.mask(logits := torch.zeros(len(tokenizer)))
    assert logits[tokenizer.eos_token_id].isfinite() == (not ruled_out)
    assert not logits[tokenizer.encode(ruled_out)].isfinite().any()


@pytest.mark.slow
@pytest.mark.download
def test_a_model_that_takes_one_video_gets_each_views_frames_as_timed_pictures():
    prompter = Prompter(AutoProcessor.from_pretrained(SMOLVLM), STAND_IN.family)
    asked = asked_about(WRIST)
    inputs = prompter.clip_prompt(TOP, prompter.render(asked).head, asked.also).inputs
    text = prompter.decode(inputs["input_ids"][0].tolist())
    assert re.findall(r"“(\w+)”|<([\d.]+) seconds>", text) == [
        ("top", ""),
        *(("", f"{time:.1f}") for time in TOP.times),
        ("goal", ""),
        ("wrist", ""),
        *(("", f"{time:.1f}") for time in WRIST.times),
    ]
    assert inputs["pixel_values"].shape[1] == asked.frame_count == 8
