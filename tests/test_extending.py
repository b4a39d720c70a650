"""The manual's examples of a new task, family and backend really run."""

import shutil
import sys
from types import ModuleType

import pytest
import transformers as tf

from cosmos_demo.backends.registry import BACKENDS
from cosmos_demo.catalog.reasoners import FAMILIES
from cosmos_demo.catalog.tasks import TASKS
from tests.support.snippets import snippets_of
from tests.support.tiny_reasoners import byte_tokenizer, make_processor, teach, tiny_config


def build_moe(folder):
    tokenizer = byte_tokenizer(["Experts"])
    config = tiny_config("qwen3_vl", tokenizer, 0.25).to_dict()
    experts = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
    for part in (config, config["text_config"], config["vision_config"]):
        del part["model_type"]
    config["text_config"] |= experts
    model = tf.Qwen3VLMoeForConditionalGeneration(tf.Qwen3VLMoeConfig(**config))
    teach(model, tokenizer, ["Ċ", "Experts"])
    model.save_pretrained(folder)
    make_processor("qwen3_vl", tokenizer).save_pretrained(folder)


@pytest.mark.slow
def test_the_examples_run(reasoner, video, tmp_path, monkeypatch, request, short_onnx_check):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video, "drive.mp4")
    build_moe("my-moe-checkpoint")
    monkeypatch.setitem(TASKS, "blocked", None)
    monkeypatch.setitem(FAMILIES, "qwen3_vl_moe", None)
    known = len(BACKENDS)
    request.addfinalizer(lambda: BACKENDS.__delitem__(slice(known, None)))
    monkeypatch.setitem(sys.modules, "examples", examples := ModuleType("examples"))
    says_yes = str(reasoner("qwen3_vl", "Yes", "."))
    exec(snippets_of("extending.md", {"Cosmos3-Edge": says_yes}), vars(examples))
    assert examples.checked.verdict == "Blocked"
    experts, exact = examples.from_experts.as_dict(), examples.exact.as_dict()
    assert (experts["answer"], experts["backend"]) == ("Experts", "torch")
    assert (exact["answer"], exact["backend"], exact["precision"]) == ("Yes.", "float64", "fp64")
