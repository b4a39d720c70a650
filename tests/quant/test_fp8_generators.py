"""NVIDIA's `@fp8` revisions, made by nvidia-modelopt and laid out as NVIDIA's exporter does."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from cosmos_demo.catalog.generators import NANO_FP8
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.quant import load_transformer
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.layout import WEIGHTS_FILE
from tests.support.generating import events_of, job, run_stock
from tests.support.machines import cpu, gpu
from tests.support.shadow_device import shadow_device
from tests.support.tiny_generators import POISON, sample, stock_pipeline

UP = "layers.0.mlp_moe_gen.up_proj"
WEIGHTS, SCALES = (f"diffusion_pytorch_model-0000{n}-of-00002.safetensors" for n in (1, 2))


@pytest.fixture(scope="module")
def theirs(dense_folder):
    quantization = pytest.importorskip("modelopt.torch.quantization")
    pipeline = stock_pipeline(dense_folder)
    config = quantization.FP8_DEFAULT_CFG
    spared = [
        {"quantizer_name": f"*{n}*", "enable": False} for n in ("proj_in", "proj_out", "time")
    ]
    config = config | {"quant_cfg": [*config["quant_cfg"], *spared]}
    quantization.quantize(pipeline.transformer, config, lambda _: sample(pipeline))
    quantization.compress(pipeline.transformer)
    # As in the steps for which NVIDIA's schedule keeps the inputs in 16 bits.
    quantization.disable_quantizer(pipeline.transformer, "*input_quantizer")
    return pipeline


@pytest.fixture(scope="module")
def exported(theirs, dense_folder, tmp_path_factory):
    folder = shutil.copytree(dense_folder, tmp_path_factory.mktemp("fp8") / "tiny-fp8")
    home = folder / "transformer"
    weights, scales = load_file(home / WEIGHTS_FILE), {}
    for name, tensor in theirs.transformer.state_dict().items():
        if tensor.dtype == torch.float8_e4m3fn:
            weights[name] = tensor.data.clone()
        elif "_quantizer." in name:
            scales[name] = tensor.float()
            scales[name.replace("_quantizer._scale", "_scale")] = tensor.float().clone()
            if name.endswith("input_quantizer._amax"):
                scales[name.replace("_quantizer._amax", "_scale")] = tensor.float() / 448
    save_file(weights, home / WEIGHTS)
    save_file(scales, home / SCALES)
    (home / WEIGHTS_FILE).unlink()
    index = {"weight_map": dict.fromkeys(weights, WEIGHTS) | dict.fromkeys(scales, SCALES)}
    (home / f"{WEIGHTS_FILE}.index.json").write_text(json.dumps(index))
    config = json.loads((home / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "modelopt", "quant_algo": "FP8"}
    (home / "config.json").write_text(json.dumps(config))
    (home / "modelopt_state.pth").write_bytes(POISON)
    return folder


@pytest.mark.slow
def test_it_stays_packed_and_gives_the_pixels_of_modelopt(theirs, exported):
    held = [each for each in load_transformer(exported).modules() if isinstance(each, Fp8Linear)]
    assert len(held) == 28
    assert {each.codes.element_size() for each in held} == {1}
    manager = Manager(detect=lambda: cpu(8, bf16=True))
    for mode in ("image", "animate"):
        made = events_of(manager, exported, job(mode))[-1]
        assert np.array_equal(made.frames, run_stock(theirs, job(mode))[0])
    assert (made.backend, made.precision) == ("fake-quant", "fp8")


@pytest.mark.slow
def test_a_gpu_gives_the_cpus_pixels_and_its_tensor_cores_take_the_stored_weights(exported):
    def made_on(machine, **settings):
        return events_of(Manager(detect=lambda: machine), exported, job(**settings))

    expected = made_on(cpu(8, bf16=True))[-1].frames.astype(int)
    with shadow_device(capability=(8, 8)):
        usual, narrow = (made_on(gpu(24, (8, 9)), tensor_cores=each) for each in (None, "fp8"))
    assert np.array_equal(usual[-1].frames, expected)
    assert 0 < np.abs(narrow[-1].frames - expected).mean() < 3
    assert any("computed 14 of 14" in getattr(event, "text", "") for event in narrow)


@pytest.mark.slow
def test_the_revision_is_fetched_without_its_pickle(hub, dense_folder, exported):
    for repo_id in ("nvidia/Cosmos3-Nano", "someone/fine-tune"):
        hub.publish(repo_id, dense_folder)
        hub.publish(repo_id, exported, branch="fp8")
    manager = Manager(detect=lambda: cpu(128))
    assert manager.generator("cosmos3-nano@fp8") is NANO_FP8
    names = ("someone/fine-tune", "someone/fine-tune@fp8")
    assert [manager.generator(name).packing for name in names] == ["", "fp8"]
    assert events_of(manager, "Cosmos3-Nano@fp8", job())[-1].precision == "fp8"
    fetched = {name.removeprefix("transformer/") for name in hub.downloaded}
    assert fetched >= {WEIGHTS, SCALES}
    assert not fetched & {"modelopt_state.pth", WEIGHTS_FILE}
    assert manager.folder(manager.generator("Cosmos3-Nano")) is None


@pytest.mark.parametrize(
    ("name", "tensor", "words"),
    [
        (f"{UP}.weight_scale", None, "lacks 1 tensor"),
        (f"{UP}.weight_scale", torch.ones(2, 4), r"\[2, 4\], not \[\]"),
        (f"{UP}.pre_quant_scale", torch.ones(64), "SmoothQuant"),
        (f"{UP}.input_quantizer._pre_quant_scale", torch.ones(64), "no place"),
        (f"{UP}.weight_scale_2", torch.tensor(1.0), "inference servers"),
        ("proj_in.weight_scale", torch.tensor(2.0), "no place"),
    ],
)
def test_a_scale_that_is_missing_or_would_be_dropped_is_named(
    exported, tmp_path, name, tensor, words
):
    home = shutil.copytree(exported / "transformer", tmp_path / "transformer")
    scales = load_file(exported / "transformer" / SCALES) | {name: tensor}
    save_file({key: each for key, each in scales.items() if each is not None}, home / SCALES)
    with pytest.raises(UserError, match=words) as refusal:
        load_transformer(home)
    assert name in str(refusal.value)
