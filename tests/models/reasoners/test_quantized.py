"""Reasoners that were quantized and saved by their makers' own libraries."""

import copy
import json
import shutil

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.planner import plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.weights import layer_linears, load_model
from tests.support.asking import answer, job
from tests.support.stock import Stock

FIRST = "model.language_model.layers.0.mlp.up_proj"


def weight_of(layer):
    return layer(torch.eye(layer.in_features)).T.contiguous()


def with_compressed_tensors(source, folder, scheme):
    """Gives the dense weights that the library makes of what it saved."""
    from compressed_tensors import quantization as ct
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors*"))
    model = tf.AutoModelForImageTextToText.from_pretrained(source)
    group = copy.deepcopy(ct.preset_name_to_scheme(scheme, ["Linear"]))
    if group.weights.strategy == "group":
        group.weights.group_size = 32
    spared = ["lm_head", "re:.*visual.*", "re:.*projector.*", r"re:.*layers\.2\..*"]
    ct.apply_quantization_config(
        model, ct.QuantizationConfig(config_groups={"g": group}, ignore=spared)
    )
    for layer in (each for each in model.modules() if hasattr(each, "weight_scale")):
        low, high = layer.weight.data.view(*torch.atleast_2d(layer.weight_scale).shape, -1).aminmax(
            dim=-1
        )
        whole = None
        if hasattr(layer, "weight_global_scale"):
            whole = layer.weight_global_scale.data = generate_gparam(low.min(), high.max())
        scale, zero = calculate_qparams(low, high, group.weights, whole)
        layer.weight_scale.data = scale.view(layer.weight_scale.shape)
        if hasattr(layer, "weight_zero_point"):
            layer.weight_zero_point.data = zero.view(layer.weight_zero_point.shape)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(str(folder))
    compressor.decompress_model(model)
    return {name: layer.weight.float() for name, layer in layer_linears(model).items()}


def export_with_modelopt(source, folder, recipe):
    import modelopt.torch.quantization as mtq
    from modelopt.torch.export import export_hf_checkpoint

    shutil.copytree(source, folder)
    model = tf.AutoModelForImageTextToText.from_pretrained(source)
    config = copy.deepcopy(getattr(mtq, recipe))
    config["quant_cfg"].append({"quantizer_name": "*visual*", "enable": False})
    for entry in config["quant_cfg"]:
        if recipe == "INT4_AWQ_CFG" and "block_sizes" in (entry.get("cfg") or {}):
            entry["cfg"]["block_sizes"][-1] = 32
    torch.manual_seed(0)
    mtq.quantize(model, config, lambda model: model(input_ids=torch.randint(200, (2, 16))))
    export_hf_checkpoint(model, export_dir=folder)
    return model


def with_modelopt(source, folder, recipe):
    """Gives the dense weights that the library makes of what it saved."""
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    model = export_with_modelopt(source, folder, recipe)

    def dense(layer):
        if "NVFP4" in recipe:
            packed = NVFP4QTensor(
                (layer.out_features, layer.in_features), torch.float32, layer.weight
            )
            return packed.dequantize(
                scale=layer.weight_scale, double_scale=layer.weight_scale_2, block_sizes={-1: 16}
            )
        return layer.weight.float() * layer.weight_scale

    return {name: dense(layer) for name, layer in layer_linears(model).items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("save", "scheme", "architecture", "packing"),
    [
        (with_compressed_tensors, "FP8", "qwen3_vl", "fp8"),
        (with_compressed_tensors, "FP8_DYNAMIC", "cosmos3_edge", "fp8"),
        (with_compressed_tensors, "NVFP4", "qwen3_vl", "nvfp4"),
        (with_compressed_tensors, "W4A16", "qwen3_vl", "int4"),
        (with_compressed_tensors, "W4A16_ASYM", "qwen3_vl", "int4"),
        (with_modelopt, "FP8_DEFAULT_CFG", "qwen3_vl", "fp8"),
        (with_modelopt, "NVFP4_DEFAULT_CFG", "qwen3_vl", "nvfp4"),
    ],
)
def test_it_stays_packed_and_computes_with_its_makers_weights(
    reasoner, manager, tmp_path, save, scheme, architecture, packing
):
    source, folder = reasoner(architecture), tmp_path / "quantized"
    expected = save(source, folder, scheme)
    layers, stock = load_model("it", folder, "fp32", "cpu").get_decoder().layers, Stock(source)
    # compressed-tensors rounds NVFP4 weights to BF16 as it unpacks them.
    tolerance = 2**-8 if scheme == "NVFP4" else 1e-5
    for name, weight in expected.items():
        layer = layers.get_submodule(name)
        torch.testing.assert_close(weight_of(layer), weight, rtol=tolerance, atol=1e-7)
    first = layers[0].self_attn.q_proj
    assert sum(each.nbytes for each in first.buffers()) < 1.1 * 64 * 64

    reply = answer(manager, folder, job())
    assert (reply.backend, reply.precision) == ("fake-quant", packing)
    for name, layer in layer_linears(stock.model).items():
        layer.weight.data = weight_of(layers.get_submodule(name))
    assert reply.draft.tokens == stock.tokens(job())


@pytest.mark.slow
def test_modelopts_awq_weights_pack_back_to_the_bytes_that_it_saved(reasoner, manager, tmp_path):
    from modelopt.torch.export.quant_utils import pack_int4_in_uint8

    saved = layer_linears(export_with_modelopt(reasoner(), tmp_path / "awq", "INT4_AWQ_CFG"))
    layers = load_model("it", tmp_path / "awq", "fp32", "cpu").get_decoder().layers
    stored = load_file(tmp_path / "awq" / "model.safetensors")
    assert any(name.endswith("pre_quant_scale") for name in stored)
    for name, layer in saved.items():
        smoothing = stored.get(f"model.language_model.layers.{name}.pre_quant_scale", 1)
        weight = weight_of(layers.get_submodule(name)) / smoothing
        assert pack_int4_in_uint8(weight, layer.weight_scale, 32).equal(layer.weight)
    assert answer(manager, tmp_path / "awq", job()).precision == "int4"


@pytest.fixture(scope="module")
def in_fp8(reasoner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fp8") / "quantized"
    with_compressed_tensors(reasoner(), folder, "FP8_DYNAMIC")
    return folder


def settings(replacement):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(
            json.dumps(config | {"quantization_config": replacement})
        )

    return edit


def tensors(**changes):
    def edit(folder):
        stored = {
            name: each.clone() for name, each in load_file(folder / "model.safetensors").items()
        }
        stored |= {f"{FIRST}.{part}": value for part, value in changes.items()}
        kept = {name: each for name, each in stored.items() if each is not None}
        save_file(kept, folder / "model.safetensors")

    return edit


EIGHT_BITS = {"g": {"weights": {"type": "int", "num_bits": 8, "strategy": "channel"}}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (settings({"quant_method": "fp8"}), "the method 'fp8', which this app cannot read"),
        (settings({"quant_method": "modelopt", "quant_algo": "MXFP8"}), "modelopt MXFP8"),
        (settings({"quant_method": "awq", "version": "GEMV"}), "awq 4-bit gemv"),
        (
            settings({"quant_method": "compressed-tensors", "config_groups": EIGHT_BITS}),
            "8-bit int",
        ),
        (settings({"quant_method": "compressed-tensors", "transform_config": {"a": 1}}), "rotated"),
        (settings(["fp8"]), "settings that cannot be read"),
        (settings(None), "FP8, but no quantization_config"),
        (tensors(weight_scale=None), "up_proj has no weight_scale"),
        (tensors(weight_scale=torch.ones(3, 2)), "scales for blocks"),
        (tensors(weight_g_idx=torch.ones(64)), "has a weight_g_idx"),
    ],
)
def test_a_form_that_would_be_misread_is_refused(in_fp8, manager, tmp_path, damage, message):
    folder = shutil.copytree(in_fp8, tmp_path / "mine")
    damage(folder)
    with pytest.raises(UserError, match=message):
        answer(manager, folder, job())


@pytest.mark.slow
def test_its_settings_may_be_with_the_language_models(in_fp8, manager, tmp_path):
    folder = shutil.copytree(in_fp8, tmp_path / "mine")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["quantization_config"] = config.pop("quantization_config")
    (folder / "config.json").write_text(json.dumps(config))
    assert answer(manager, folder, job()).answer == answer(manager, in_fp8, job()).answer


@pytest.mark.slow
def test_only_backends_that_read_its_format_offer_to_run_it(in_fp8, manager):
    model = manager.reasoner(str(in_fp8))
    for machine in MACHINES.values():
        offered = {plan.label for plan in plans_for(model, machine) if plan.runs or plan.buildable}
        assert offered == {"fake-quant FP8"}
