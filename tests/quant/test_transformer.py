import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from diffusers import Cosmos3OmniTransformer
from safetensors.torch import load_file, save_file

from benchmarks.quant_full_size import NANO, packed_inventory, write_random_transformer
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.quant import PackedLinear, is_packed, layout, load_transformer, transformer_files
from cosmos_demo.quant.files import transformer_config
from cosmos_demo.quant.kernels.probe import same_bits
from tests.support.tiny_generators import build_generator, sample, stock_pipeline

INDEX = f"{layout.WEIGHTS_FILE}.index.json"


def same_state(first, second):
    ours, theirs = first.state_dict(), second.state_dict()
    return ours.keys() == theirs.keys() and all(same_bits(ours[key], theirs[key]) for key in ours)


def generate(folder, transformer):
    return sample(stock_pipeline(folder, transformer=transformer))


def shard(folder):
    """Split so that each Linear's tensors fall in different files."""
    whole = folder / layout.WEIGHTS_FILE
    tensors = load_file(whole)
    homes = {}
    for number in (1, 2):
        file = f"diffusion_pytorch_model-0000{number}-of-00002.safetensors"
        names = sorted(tensors)[number - 1 :: 2]
        save_file({name: tensors[name] for name in names}, folder / file)
        homes |= dict.fromkeys(names, file)
    del tensors
    whole.unlink()
    (folder / INDEX).write_text(json.dumps({"weight_map": homes}))


def shard_without_index(folder):
    shard(folder)
    (folder / INDEX).unlink()


def nest(folder):
    folder.rename(folder.with_name("inner"))
    folder.mkdir()
    folder.with_name("inner").rename(folder / "transformer")


def nest_only_the_weights(folder):
    nest(folder)
    (folder / "transformer" / "config.json").rename(folder / "config.json")


def leave_stale_indexes(folder):
    stale = json.dumps({"weight_map": {"lm_head.weight": "gone-00001-of-00007.safetensors"}})
    (folder / INDEX).write_text(stale)
    (folder.parent / "model.safetensors.index.json").write_text(stale)


def add_other_weights(folder):
    save_file({"stray": torch.zeros(1)}, folder.parent / "model.safetensors")
    shutil.copy(folder / layout.WEIGHTS_FILE, folder / "diffusion_pytorch_model.old.safetensors")


@pytest.mark.parametrize("kind", ["nano", "edge"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_dense_checkpoint_loads_as_diffusers_loads_it(tmp_path, kind, dtype):
    folder = build_generator(tmp_path, kind=kind) / "transformer"
    stock = Cosmos3OmniTransformer.from_pretrained(folder, dtype=dtype)
    ours = load_transformer(folder, dtype=dtype)
    assert same_state(ours, stock)
    assert same_bits(ours.rotary_emb.inv_freq, stock.rotary_emb.inv_freq)


def test_a_dense_checkpoint_generates_what_diffusers_generates(dense_folder):
    stock = sample(stock_pipeline(dense_folder))
    assert same_bits(generate(dense_folder, load_transformer(dense_folder)), stock)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"sound": True}, {"kind": "edge", "attention_bias": True}])
def test_a_packed_checkpoint_generates_close_to_its_original(tmp_path, settings):
    dense = build_generator(tmp_path / "dense", **settings)
    packed = build_generator(tmp_path / "packed", packed=True, **settings)
    original = sample(stock_pipeline(dense))
    error = (generate(packed, load_transformer(packed)) - original).norm() / original.norm()
    assert 0 < error < 0.1


def test_weights_stay_packed_and_the_pickle_stays_shut(packed_folder):
    with pytest.raises(ModuleNotFoundError, match="never_be_unpickled"):
        pickle.loads((packed_folder / "transformer" / "modelopt_state.pt").read_bytes())
    transformer = load_transformer(packed_folder)
    held = sum(tensor.nbytes for tensor in (*transformer.parameters(), *transformer.buffers()))
    assert held < transformer_files(packed_folder)[0].stat().st_size


@pytest.mark.parametrize(
    "rearrange",
    [
        shard,
        shard_without_index,
        nest,
        nest_only_the_weights,
        leave_stale_indexes,
        add_other_weights,
    ],
)
def test_each_published_arrangement_gives_the_same_model(packed_folder, own_copy, rearrange):
    rearrange(own_copy / "transformer")
    expected = load_transformer(packed_folder)
    assert same_state(load_transformer(own_copy), expected)
    assert same_state(load_transformer(own_copy / "transformer"), expected)


def test_a_missing_shard_is_named(own_copy):
    shard(own_copy / "transformer")
    transformer_files(own_copy)[1].unlink()
    with pytest.raises(UserError, match=r"00002-of-00002\.safetensors is missing"):
        load_transformer(own_copy)


def test_a_round_trip_through_another_dtype_changes_nothing(packed_folder):
    moved = load_transformer(packed_folder).to(torch.float32).to("cpu", torch.bfloat16)
    assert moved.rotary_emb.inv_freq.dtype == torch.float32
    expected = generate(packed_folder, load_transformer(packed_folder))
    assert same_bits(generate(packed_folder, moved), expected)


def test_every_tensor_goes_to_the_device_asked_for(packed_folder):
    for model in (
        load_transformer(packed_folder, device="meta"),
        load_transformer(packed_folder).to("meta"),
    ):
        assert all(tensor.is_meta for tensor in (*model.parameters(), *model.buffers()))


def test_progress_rises_to_one(packed_folder):
    heard = []
    load_transformer(packed_folder, on_progress=heard.append)
    assert heard == sorted(heard)
    assert heard[0] < heard[-1] == 1


def test_raising_from_progress_stops_the_load(packed_folder):
    def stop(fraction):
        raise Stopped

    with pytest.raises(Stopped):
        load_transformer(packed_folder, on_progress=stop)


def test_nano_at_full_size_has_505_packed_linears_and_2829_tensors():
    names = packed_inventory(NANO)
    assert sum(name.endswith(layout.SCALES) for name in names) == 505
    assert len(names) == 2829


def test_the_benchmarks_random_transformer_loads_and_generates(packed_folder, tmp_path):
    transformer = load_transformer(
        write_random_transformer(tmp_path, transformer_config(packed_folder))
    )
    assert isinstance(transformer.lm_head, PackedLinear)
    assert generate(packed_folder, transformer).isfinite().all()


def test_packed_is_told_from_dense_without_torch(packed_folder, dense_folder):
    script = (
        "import sys; from cosmos_demo.quant import is_packed;"
        "print(*map(is_packed, sys.argv[1:]), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, packed_folder, dense_folder]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert printed.split() == ["True", "False", "False"]


def test_packing_is_told_by_the_tensors_and_not_by_the_files_beside_them(own_copy):
    (own_copy / "quantization_config.json").unlink()
    (own_copy / "transformer" / "modelopt_state.pt").unlink()
    assert is_packed(own_copy)


@pytest.mark.gpu
def test_a_gpu_generates_close_to_a_cpu(packed_folder):
    pipeline = stock_pipeline(
        packed_folder, transformer=load_transformer(packed_folder, device="cuda")
    )
    on_gpu = sample(pipeline.to("cuda")).cpu()
    on_cpu = generate(packed_folder, load_transformer(packed_folder))
    assert (on_gpu - on_cpu).norm() / on_cpu.norm() < 0.05
