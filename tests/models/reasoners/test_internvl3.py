import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from cosmos_demo.errors import UserError
from cosmos_demo.run import RunContext
from tests.support.asking import answer, job, noise_clip
from tests.support.stock import Stock
from tests.support.tiny_internvl import GROUP, build_internvl

pytestmark = pytest.mark.slow
EDGE_LLM = Path(__file__).parents[3] / ".venv" / "edge-llm"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("internvl")
    build_internvl(root / "hf", root / "awq")
    return {"hf": root / "hf", "awq": root / "awq"}


def stock_tokens(folder, frames, media):
    stock = Stock(folder)
    text = f"<|im_start|>user\n{media}\nWhat moves?<|im_end|>\n<|im_start|>assistant\n"
    tiled = {} if len(frames) == 1 else {"crop_to_patches": False}
    inputs = stock.processor(text=[text], images=frames, return_tensors="pt", **tiled)
    written = stock.model.generate(**inputs, max_new_tokens=20, do_sample=False)[0].tolist()
    ends = stock.model.generation_config.eos_token_id
    return tuple(token for token in written[inputs["input_ids"].shape[1] :] if token not in ends)


@pytest.mark.parametrize(("layout", "precision"), [("hf", "fp32"), ("awq", "int4")])
def test_it_answers_as_transformers_does_with_frame_times_in_the_prompt(
    folders, manager, layout, precision
):
    prompts = {
        (0.0,): "<IMG_CONTEXT>",
        (0.0, 61.2): "Frame1 at 0.0 s: <IMG_CONTEXT>\nFrame2 at 61.2 s: <IMG_CONTEXT>",
    }
    for times, media in prompts.items():
        clip = noise_clip(times=times, size=(64, 160))
        reply = answer(manager, folders[layout], job(clip, think=False))
        assert len(set(reply.draft.tokens)) > 2
        assert reply.draft.tokens == stock_tokens(folders["hf"], clip.frames, media)
        assert (reply.precision, reply.stand_in) == (precision, False)
    assert answer(manager, folders[layout], job()).prompted_reasoning


@pytest.mark.skipif(not EDGE_LLM.is_dir(), reason="`make test` installs TensorRT Edge-LLM")
def test_edge_llm_reads_the_safetensors_copy_as_awq(folders, manager, monkeypatch):
    copy = manager.files(manager.reasoner(str(folders["awq"]))).fetch(RunContext())
    assert not list(copy.glob("*.bin")) and (copy / "tokenizer.json").is_file()
    monkeypatch.setattr(sys, "path", [*sys.path, str(EDGE_LLM)])
    from experimental.builder.core import config, weights
    from experimental.builder.models.internvl3_5 import weights as names

    quant = config.DeviceConfig.from_pretrained(str(copy)).quant
    assert (quant.quant_type, quant.group_size) == ("int4_awq", GROUP)
    stored = weights.Weights(str(copy), quant=quant, conversion=names)
    assert stored.array("model.layers.1.mlp.up_proj.qweight").shape == (64, 96 // 8)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_that_holds_code_is_refused_and_not_run(folders, manager, tmp_path):
    folder = shutil.copytree(folders["awq"], tmp_path / "mine")
    torch.save({"weight": Payload(tmp_path / "ran")}, next(folder.glob("*.bin")))
    with pytest.raises(UserError, match="could run code"):
        answer(manager, folder, job())
    assert not (tmp_path / "ran").exists()


def test_another_language_model_is_refused_with_the_remedy(folders, manager, tmp_path):
    config = json.loads((folders["awq"] / "config.json").read_text())
    config["llm_config"]["model_type"] = "internlm2"
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"internlm2.*-hf version"):
        manager.reasoner(str(tmp_path))
