"""LoRA adapters, merged folders that lack a processor, and revisions."""

import json
import shutil
from dataclasses import replace

import peft
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from cosmos_demo.catalog.reasoners import REASON2_2B, REASONERS
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.settings import home
from tests.support.asking import answer, job
from tests.support.machines import cpu
from tests.support.stock import Stock

WEIGHTS = "adapter_model.safetensors"
PROCESSOR = ("tokenizer*", "*processor_config.json", "chat_template*")


def train(base, folder, seed=0, more_targets=()):
    """An adapter as NVIDIA's recipe makes it, with random values. Gives PEFT's unmerged tokens."""
    torch.manual_seed(seed)
    stock, targets = Stock(base), ["q_proj", "k_proj", "v_proj", "o_proj", "up_proj", "down_proj"]
    config = peft.LoraConfig(
        r=4, lora_alpha=32, target_modules=[*targets, *more_targets], init_lora_weights=False
    )
    stock.model = peft.get_peft_model(stock.model, config).eval()
    stock.model.save_pretrained(folder)
    return stock.tokens(job())


@pytest.fixture(scope="module")
def trained(reasoner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lora") / "my-lora"
    return folder, train(reasoner(), folder)


@pytest.fixture
def adapter(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "my-lora")


def edit_config(**changes):
    def edit(folder):
        path = folder / "adapter_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def edit_tensors(change):
    def edit(folder):
        changed = change({name: each.clone() for name, each in load_file(folder / WEIGHTS).items()})
        save_file(changed, folder / WEIGHTS)

    return edit


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_an_adapter_answers_as_peft_does_and_follows_more_training(
    reasoner, tmp_path, architecture
):
    base, folder = reasoner(architecture), tmp_path / "my-lora"
    seen = {Stock(base).tokens(job())}
    for seed in (0, 1):
        expected = train(base, folder, seed)
        reply = answer(Manager(detect=cpu), folder, job())
        assert reply.draft.tokens == expected
        assert reply.model_name == "my-lora"
        seen.add(expected)
    assert len(seen) == 3
    assert len(list(home().glob("checkpoints/*/*/config.json"))) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_on_a_tied_head_leaves_the_embeddings_alone(reasoner, manager, tmp_path):
    base = shutil.copytree(reasoner(), tmp_path / "tied")
    config = tf.AutoConfig.from_pretrained(base, tie_word_embeddings=True)
    tied = tf.AutoModelForImageTextToText.from_config(config)
    assert tied.lm_head.weight is tied.get_input_embeddings().weight
    tied.save_pretrained(base)
    expected = train(base, tmp_path / "lora", more_targets=["lm_head"])
    assert answer(manager, tmp_path / "lora", job()).draft.tokens == expected
    merged = Stock(manager.folder(manager.reasoner(str(tmp_path / "lora")))).model
    assert merged.get_input_embeddings().weight.equal(tied.get_input_embeddings().weight)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            edit_tensors(lambda t: {n.replace("language_model.", ""): v for n, v in t.items()}),
            "does not fit .* no place for",
        ),
        (edit_tensors(lambda t: dict(list(t.items())[2:])), "does not fit .* no values for"),
        (edit_tensors(lambda t: {n: v.repeat(1, 2) for n, v in t.items()}), "other sizes"),
        (edit_config(target_modules=["wqkv"]), "none of the layers"),
        (edit_config(base_model_name_or_path=None), "does not name its base"),
        (edit_config(base_model_name_or_path="/gone/base"), "base_model_name_or_path"),
        (lambda f: edit_config(base_model_name_or_path=str(f))(f), "itself an adapter"),
        (edit_config(peft_type="PREFIX_TUNING"), "not a LoRA adapter"),
        (lambda folder: (folder / WEIGHTS).unlink(), f"no {WEIGHTS}"),
    ],
)
def test_an_adapter_that_would_not_be_applied_is_refused(adapter, manager, damage, message):
    damage(adapter)
    with pytest.raises(UserError, match=message):
        answer(manager, adapter, job())
    assert not list(home().glob("checkpoints/*/*"))


def test_an_adapter_and_its_base_come_from_the_hub_and_then_work_offline(
    reasoner, trained, adapter, hub
):
    edit_config(base_model_name_or_path="acme/base")(adapter)
    (adapter / "optimizer.pt").write_bytes(b"large")
    hub.publish("acme/base", reasoner())
    hub.publish("acme/lora", adapter)
    assert answer(Manager(detect=cpu), "acme/lora", job()).draft.tokens == trained[1]
    assert "optimizer.pt" not in hub.downloaded
    hub.status = 403
    assert answer(Manager(detect=cpu), "acme/lora", job()).draft.tokens == trained[1]


def test_an_adapter_left_in_a_merged_folder_is_not_applied_twice(
    reasoner, trained, adapter, manager
):
    base = tf.AutoModelForImageTextToText.from_pretrained(reasoner())
    shutil.copytree(reasoner(), adapter, dirs_exist_ok=True)
    peft.PeftModel.from_pretrained(base, trained[0]).merge_and_unload().save_pretrained(adapter)
    assert answer(manager, adapter, job()).draft.tokens == trained[1]


def test_a_merged_folder_borrows_its_bases_processor_or_says_what_to_copy(
    reasoner, manager, hub, tmp_path, monkeypatch
):
    merged = shutil.copytree(
        reasoner(), tmp_path / "mine", ignore=shutil.ignore_patterns(*PROCESSOR)
    )
    files = "into mine: tokenizer.json, .*merges.txt, .*video_preprocessor_config.json"
    with pytest.raises(UserError, match=f"made from, copy .*{files}"):
        manager.reasoner(str(merged))

    shape = manager.reasoner(str(reasoner())).shape
    monkeypatch.setitem(REASONERS, "acme/base", replace(REASON2_2B, id="acme/base", shape=shape))
    with pytest.raises(UserError, match=f"From Cosmos-Reason2-2B, copy .*{files}"):
        answer(manager, merged, job())

    hub.publish("acme/base", reasoner())
    assert answer(manager, merged, job()).draft.tokens == Stock(reasoner()).tokens(job())
    assert "model.safetensors" not in hub.downloaded


def test_a_revision_is_that_revision_and_never_stands_in_for_main(reasoner, hub, manager):
    hub.publish("nvidia/Cosmos3-Edge", reasoner("qwen3_vl", "main"))
    hub.publish("nvidia/Cosmos3-Edge", reasoner("qwen3_vl", "proposed"), branch="refs/pr/3")
    name = "cosmos3-edge@refs/pr/3"
    reply = answer(manager, name, job(think=False))
    assert (reply.answer, reply.model_name) == ("proposed", "Cosmos3-Edge@refs/pr/3")
    assert manager.folder(manager.reasoner("Cosmos3-Edge")) is None
    with pytest.raises(UserError, match="no branch, tag or commit"):
        manager.reasoner("Cosmos3-Edge@v9")

    hub.status, commit = 403, manager.folder(manager.reasoner(name)).name
    for cached in (name, f"Cosmos3-Edge@{commit}"):
        assert answer(Manager(detect=cpu), cached, job(think=False)).answer == "proposed"


def test_a_generator_has_revisions_too(generator, reasoner, hub, manager):
    hub.publish("acme/painter", reasoner())
    hub.publish("acme/painter", generator(), branch="v2")
    assert manager.generator("acme/painter@v2").id == "acme/painter@v2"
    with pytest.raises(UserError, match="not a Cosmos3 generator"):
        manager.generator("acme/painter")
