import json
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from cosmos_demo.catalog import generators
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from tests.support import asking
from tests.support.generating import events_of, frames_of, job
from tests.support.machines import cpu

WEIGHTS = "diffusion_pytorch_model.safetensors"
NVFP4 = generators.NANO_NVFP4.id


def roomy():
    return Manager(detect=lambda: cpu(128))


@pytest.mark.slow
@pytest.mark.parametrize("repo_id", [NVFP4, "someone/fine-tune"])
def test_only_what_generating_needs_is_fetched_and_then_it_works_offline(hub, generator, repo_id):
    folder = generator(packed=True, sound=True)
    hub.publish(repo_id, folder)
    unwanted = {"load_quantized.py", "vision_encoder/model.safetensors", "vae/old.bin"}
    unwanted.add(f"transformer/transformer/{WEIGHTS}")
    hub.repos[repo_id] |= dict.fromkeys(unwanted, b"unwanted")
    manager = roomy()
    model = manager.generator(repo_id)
    announced, before = manager.files(model).download_bytes(), len(hub.downloaded)
    made = events_of(manager, repo_id, job())[-1]

    left = hub.repos[repo_id].keys() - set(hub.downloaded)
    assert left == unwanted | {"transformer/modelopt_state.pt", "quantization_config.json"}
    assert announced == sum(len(hub.repos[repo_id][name]) for name in hub.downloaded[before:])
    assert (model.packed, model.sound, made.backend) == (True, True, "fake-quant")
    hub.close()
    assert np.array_equal(frames_of(roomy(), repo_id, job()), made.frames)


@pytest.mark.slow
def test_a_stopped_download_is_not_taken_for_a_whole_one(hub, generator):
    hub.publish(NVFP4, generator(packed=True, sound=True))
    stop = threading.Event()
    hub.before_download = lambda name: name == f"vae/{WEIGHTS}" and stop.set()
    with pytest.raises(Stopped):
        events_of(roomy(), NVFP4, job(), stop)
    assert roomy().files(generators.NANO_NVFP4).find() is None
    assert events_of(roomy(), NVFP4, job("video", sound=True))[-1].sound is not None


@pytest.mark.slow
def test_one_repo_serves_as_reasoner_and_as_generator(hub, generator, reasoner):
    repo_id, manager = generators.EDGE_DENSE.id, roomy()
    hub.publish(repo_id, reasoner("cosmos3_edge"))
    said = asking.answer(manager, repo_id, asking.job()).answer
    hub.publish(repo_id, generator(kind="edge"))  # A later revision.
    assert events_of(manager, repo_id, job())[-1].backend == "torch"
    assert len(manager.loaded()) == 2
    hub.close()
    assert asking.answer(roomy(), repo_id, asking.job()).answer == said


def test_a_sharded_repo_is_fetched_by_its_index(hub, generator, tmp_path):
    folder = shutil.copytree(generator(), tmp_path / "sharded")
    tensors, home = load_file(generator() / "transformer" / WEIGHTS), folder / "transformer"
    (home / WEIGHTS).rename(home / "diffusion_pytorch_model.fp16.safetensors")
    shards = {name: f"m-0000{at % 2 + 1}-of-00002.safetensors" for at, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in tensors if shards[name] == shard}, home / shard)
    (home / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": shards}))
    hub.publish("someone/sharded", folder)
    expected = frames_of(roomy(), generator(), job())
    assert np.array_equal(frames_of(roomy(), "someone/sharded", job()), expected)
    assert not any("fp16" in name for name in hub.downloaded)


def test_a_listed_sound_tokenizer_that_is_absent_only_costs_the_sound(generator, manager, tmp_path):
    folder = shutil.copytree(generator(sound=True), tmp_path / "silent")
    shutil.rmtree(folder / "sound_tokenizer")
    assert not manager.generator(str(folder)).sound
    assert frames_of(manager, folder, job()).shape == (1, 32, 48, 3)


@pytest.mark.parametrize(
    "heads", [{"action_gen": True, "action_dim": 64}, {"action_gen": True, "sound_gen": True}]
)
def test_heads_that_a_config_only_announces_are_left_out(generator, manager, tmp_path, heads):
    folder = shutil.copytree(generator(packed=True), tmp_path / "announced")
    config = folder / "transformer" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | heads))
    expected = frames_of(manager, generator(packed=True), job())
    assert np.array_equal(frames_of(manager, folder, job()), expected)


def test_action_heads_that_are_only_partly_there_are_refused(generator, manager, tmp_path):
    whole = generator(action_gen=True, action_dim=4, num_embodiment_domains=2)
    folder = shutil.copytree(whole, tmp_path / "partial")
    tensors = load_file(whole / "transformer" / WEIGHTS)
    del tensors["action_modality_embed"]
    save_file(tensors, folder / "transformer" / WEIGHTS)
    with pytest.raises(UserError, match="lacks 1 tensor: action_modality_embed"):
        events_of(manager, folder, job())


def drop_tensor(folder):
    tensors = {name: each.clone() for name, each in load_file(folder / "vae" / WEIGHTS).items()}
    del tensors["post_quant_conv.bias"]
    save_file(tensors, folder / "vae" / WEIGHTS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model_index.json").unlink(), "not a Cosmos3 generator"),
        (lambda f: shutil.rmtree(f / "scheduler"), "scheduler_config.json is missing"),
        (lambda f: (f / "vae" / WEIGHTS).unlink(), "vae/ cannot be read"),
        (lambda f: (f / "vae" / WEIGHTS).write_bytes(b"\x10" + bytes(9)), "is cut off"),
        (lambda f: (f / "vae" / "config.json").write_text("{}"), "not describe a Wan VAE"),
        (lambda f: (f / "text_tokenizer" / "chat_template.jinja").unlink(), "chat template"),
        (lambda f: (f / "text_tokenizer" / "tokenizer.json").write_text("["), "tokenizer cannot"),
        (drop_tensor, "lacks post_quant_conv.bias"),
    ],
)
def test_a_damaged_folder_is_refused_by_name(generator, manager, tmp_path, damage, message):
    folder = shutil.copytree(generator(), tmp_path / "mine")
    damage(folder)
    with pytest.raises(UserError, match=message):
        events_of(manager, folder, job())


def test_a_fine_tune_can_do_what_its_base_model_can(generator, manager):
    assert manager.generator(str(generator())).capabilities == generators.NANO
    assert manager.generator(str(generator(kind="edge"))).capabilities == generators.EDGE
    copy = manager.generator(str(generators.POCKET.folder))
    assert (copy.capabilities, copy.packed) == (generators.MINIATURE, True)
    assert replace(copy.shape, codec_parameters=0) == replace(
        generators.POCKET.shape, codec_parameters=0
    )
