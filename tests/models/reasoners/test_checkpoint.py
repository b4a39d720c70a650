import json
import shutil

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from cosmos_demo.catalog import reasoners
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.weights import measure_shape
from tests.support.asking import answer, job
from tests.support.full_size import full_size_config

SHARD = "transformer/diffusion_pytorch_model-00001-of-00002.safetensors"


def edit_config(**changes):
    def edit(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def edit_tensors(change):
    def edit(folder):
        tensors = {name: tensor.clone() for name, tensor in load_file(folder / SHARD).items()}
        change(tensors)
        save_file(tensors, folder / SHARD, metadata={"format": "pt"})

    return edit


def write(name, content):
    return lambda folder: (folder / name).write_bytes(content)


def delete(name):
    return lambda folder: (folder / name).unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (delete("vision_encoder/model.safetensors"), "vision_encoder/model.safetensors is missing"),
        (delete("model.safetensors.index.json"), "no model.safetensors"),
        (delete("tokenizer.json"), "copy each of these .*: tokenizer.json"),
        (delete("config.json"), "no config.json"),
        (write("config.json", b"{"), "config.json cannot be read"),
        (write("tokenizer.json", b"[]"), "processor cannot be read"),
        (write("chat_template.jinja", b"{% for m in messages %}Hi{% endfor %}"), "chat template"),
        (write(SHARD, b"version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda f: (f / SHARD).write_bytes((f / SHARD).read_bytes()[:-9]), "cut off"),
        (write("model.safetensors.index.json", b'{"weight_map": {"a": "../b"}}'), "outside"),
        (edit_config(model_type="llava"), "'llava', which this app cannot run"),
        (edit_config(quantization_config={"quant_method": "gptq"}), "quantized with .*gptq"),
        (edit_tensors(lambda tensors: tensors.pop("norm.weight")), r"lacks .*norm\.weight"),
        (
            edit_tensors(lambda t: t.update({"norm.weight": torch.ones(3)})),
            r"norm\.weight does not",
        ),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name(reasoner, manager, tmp_path, damage, message):
    folder = shutil.copytree(reasoner("cosmos3_edge"), tmp_path / "mine")
    damage(folder)
    with pytest.raises(UserError, match=message):
        answer(manager, folder, job())
    assert answer(manager, reasoner("cosmos3_edge"), job()).new_tokens > 0


def test_a_checkpoint_with_only_bin_weights_answers_the_same(reasoner, manager, tmp_path):
    folder = shutil.copytree(reasoner(), tmp_path / "old")
    torch.save(load_file(reasoner() / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert answer(manager, folder, job()).answer == answer(manager, reasoner(), job()).answer


@pytest.mark.parametrize("name", ["cosmos3-edge", "NVIDIA/Cosmos3-Edge"])
def test_catalog_models_answer_to_their_short_names_in_any_case(manager, name):
    assert manager.reasoner(name) is reasoners.COSMOS3_EDGE


@pytest.mark.parametrize(
    ("model", "config"),
    [(reasoners.REASON2_2B, full_size_config), (reasoners.COSMOS3_EDGE, tf.Cosmos3EdgeConfig)],
)
def test_catalog_shapes_match_the_architectures(tmp_path, model, config):
    config().save_pretrained(tmp_path)
    assert measure_shape("full size", tmp_path) == model.shape
