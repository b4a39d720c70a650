import pytest
import torch
from torch import nn

from cosmos_demo.quant import PackedLinear, bytes_to_unpack, unpack_linears
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.tuning import tune_linears
from cosmos_demo.quant.weight import pack


@pytest.fixture
def dense():
    torch.manual_seed(0)
    return nn.Linear(256, 272).requires_grad_(False)


@pytest.fixture
def layer(dense):
    input_scale = torch.linspace(0.5, 2, 256)
    return PackedLinear(pack(dense.weight / input_scale), input_scale=input_scale, bias=dense.bias)


@pytest.fixture
def inputs():
    return torch.randn(2, 5, 256, generator=torch.Generator().manual_seed(1)).bfloat16()


def held_bytes(module):
    return sum(buffer.nbytes for buffer in module.buffers())


def test_a_packed_layer_is_within_four_bit_error_of_its_original(dense, layer, inputs):
    expected = dense(inputs.float())
    assert (layer(inputs) - expected).norm() / expected.norm() < 0.13


def test_a_layer_needs_neither_an_input_scale_nor_a_bias(dense, inputs):
    layer = PackedLinear(pack(dense.weight))
    assert torch.equal(layer(inputs), nn.functional.linear(inputs, layer.dequantize()))


def test_changing_dtype_does_not_round_the_scales(dense):
    weight = pack(dense.weight)
    travelled = PackedLinear(weight).half().bfloat16().float()
    assert torch.equal(
        travelled.dequantize(), PackedLinear(weight, dtype=torch.float32).dequantize()
    )


def test_unpacking_keeps_the_output_and_costs_the_bytes_foretold(layer, inputs):
    model = nn.Sequential(nn.Sequential(layer), nn.ReLU())
    before, held, foretold = model(inputs), held_bytes(model), bytes_to_unpack([model])
    unpack_linears([model])
    assert torch.equal(model(inputs), before)
    assert held_bytes(model) - held == foretold > 0


def test_a_layer_is_unpacked_only_once(layer):
    layer.unpack()
    first = layer.dequantize()
    layer.unpack()
    assert layer.dequantize() is first
    assert bytes_to_unpack([layer]) == 0


def test_a_layer_given_twice_is_counted_once(layer):
    assert bytes_to_unpack([layer, nn.Sequential(layer)]) == bytes_to_unpack([layer])


def test_every_part_of_a_layer_follows_it_to_another_device(layer, inputs):
    assert layer.to("meta")(inputs.to("meta")).shape == (2, 5, 272)
    assert all(buffer.is_meta for buffer in layer.buffers())


def test_stored_fp8_codes_make_the_layer_that_they_came_from(dense, inputs):
    layer = Fp8Linear(dense.weight, dense.bias, torch.bfloat16)
    codes, scales = layer.codes.view(torch.float8_e4m3fn), layer.row_scales.float()
    stored = Fp8Linear.from_codes(codes, scales, dense.bias, torch.bfloat16)
    assert torch.equal(stored(inputs), layer(inputs))


@pytest.mark.gpu
def test_a_gpu_chooses_fused_kernels_for_one_row():
    pytest.importorskip("triton")
    weight, row = torch.randn(2048, 2048, device="cuda"), torch.randn(1, 2048).half().cuda()
    layers = [Fp8Linear(weight, None, row.dtype), PackedLinear(pack(weight), dtype=row.dtype)]
    expected = [layer(row) for layer in layers]
    tune_linears(nn.ModuleList(layers), row.dtype)
    for layer, before in zip(layers, expected, strict=True):
        assert layer.fused
        assert torch.allclose(layer(row), before, atol=0.25)


@pytest.mark.gpu
def test_unpacking_on_a_gpu_keeps_the_output(layer, inputs):
    layer, inputs = layer.cuda(), inputs.cuda()
    before = layer(inputs)
    layer.unpack()
    assert torch.equal(layer(inputs), before)
