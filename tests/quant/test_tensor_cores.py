import pytest
import torch
from torch import nn

from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.tensor_cores import MOST_ERROR, TensorCoreLinear, quantize
from cosmos_demo.quant.weight import pack
from tests.support.fp4_tensor_cores import fp4_tensor_cores

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def linear(kind):
    torch.manual_seed(0)
    dense = nn.Linear(96, 144).requires_grad_(False).bfloat16()
    if kind == "dense":
        return dense
    if kind == "fp8":
        largest = dense.weight.abs().max() / 448
        codes = (dense.weight / largest).to(torch.float8_e4m3fn)
        return Fp8Linear.from_codes(codes, largest.expand(144, 1), dense.bias, torch.bfloat16)
    scale = torch.linspace(0.5, 2, 96)
    packed = PackedLinear(pack(dense.weight / scale), input_scale=scale, bias=dense.bias)
    if kind == "unpacked":
        packed.unpack()
    return packed


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["dense", "packed", "unpacked", "fp8"])
@pytest.mark.parametrize(("precision", "capability"), [("fp8", (8, 9)), ("fp4", (10, 0))])
def test_the_product_is_as_close_as_its_rounding_allows(device, kind, precision, capability):
    if device == "cuda" and torch.cuda.get_device_capability() < capability:
        pytest.skip("this GPU lacks those tensor cores")
    original, inputs = linear(kind).to(device), torch.randn(130, 96).bfloat16().to(device)
    layer = TensorCoreLinear(original, precision)
    with fp4_tensor_cores():
        checked, later = layer(inputs), layer(inputs)
    expected = original(inputs).float()
    assert torch.equal(checked, later)
    assert layer.error == pytest.approx(float((later - expected).norm() / expected.norm()), 0.01)
    assert MOST_ERROR[precision] / 4 < layer.error < MOST_ERROR[precision] * 0.6


def test_unpacking_first_does_not_change_the_fp4_product():
    inputs = torch.randn(5, 96).bfloat16()
    with fp4_tensor_cores():
        packed, unpacked = (
            TensorCoreLinear(linear(kind), "fp4")(inputs) for kind in ("packed", "unpacked")
        )
    assert torch.equal(packed, unpacked)


def test_a_layer_that_an_outlier_spoils_stays_on_the_weight_only_path():
    original, inputs = linear("dense"), torch.randn(5, 96).bfloat16()
    original.weight[:, 0], inputs[:, 0] = 0, 1e6
    layer = TensorCoreLinear(original, "fp8")
    assert all(torch.equal(layer(inputs), original(inputs)) for _ in range(2))
    assert not layer.passed


@pytest.mark.parametrize("largest", [0.0, 1e-30, 1.0, 447.0, 3e38])
def test_no_magnitude_becomes_a_nan_in_fp8(largest):
    matrices = (torch.linspace(0.5, 1, 128)[:, None] * largest).bfloat16()
    assert all(quantize(each[None], "fp8").codes.float().isfinite() for each in matrices)
