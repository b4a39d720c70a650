"""The Triton kernels' logic. `test_triton.py` runs these with the interpreter switched on."""

from functools import partial

import pytest
import torch
from torch import nn
from triton.runtime.interpreter import GridExecutor

from benchmarks.packed_traffic import TARGETS, traffic
from cosmos_demo.quant import PackedLinear, tuning
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.kernels import matvec, plain
from cosmos_demo.quant.kernels.choose import launch_triton, on_trial
from cosmos_demo.quant.kernels.pack_fp4 import pack_tiled
from cosmos_demo.quant.kernels.probe import every_case
from cosmos_demo.quant.tensor_cores import tiled_scales
from cosmos_demo.quant.weight import PackedWeight, pack, pack_with_scale, scale_values
from tests.support.shadow_device import shadow_device

DTYPES = [torch.bfloat16, torch.float16, torch.float32]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def fp8(rows, columns, dtype=torch.float32, bias=None):
    return Fp8Linear(torch.randn(rows, columns), bias, dtype)


def nvfp4(rows, columns, dtype=torch.float32, bias=None):
    scale = torch.linspace(0.5, 2, columns)
    return PackedLinear(pack(torch.randn(rows, columns)), input_scale=scale, bias=bias, dtype=dtype)


def error(found, expected):
    return float((found.float() - expected.float()).norm() / expected.float().norm())


@pytest.fixture
def device(monkeypatch):
    """A shadow GPU, on which each launch is one operation that a graph can record."""
    run = GridExecutor.__call__
    with shadow_device() as device:
        monkeypatch.setattr(
            GridExecutor, "__call__", lambda grid, *a, **o: device.launch(run, grid, *a, **o)
        )
        yield device


@pytest.mark.parametrize("dtype", DTYPES)
def test_unpacking_passes_the_check_on_every_byte_and_scale(dtype):
    assert on_trial(launch_triton, torch.device("cpu"), dtype).name == "triton"


def test_every_fp8_value_is_read_exactly_from_every_place_in_a_word():
    finite = scale_values().isfinite().nonzero()[:, 0].to(torch.uint8)
    codes = torch.stack([finite.roll(place) for place in range(8)], dim=1)
    found = matvec.multiply(matvec.Tile(256, 1), torch.eye(8), codes, torch.ones(len(codes), 1))
    assert torch.equal(found.T, scale_values()[codes.long()])


def test_every_fp4_code_and_scale_is_read_exactly_from_every_place_in_a_word():
    scales = scale_values().isfinite().nonzero().to(torch.uint8)
    codes = (torch.arange(len(scales))[:, None] + torch.arange(16)) % 16
    pairs = (codes[:, 0::2] + 16 * codes[:, 1::2]).to(torch.uint8)
    weight = PackedWeight(pairs, scales, torch.tensor(0.25))
    found = matvec.multiply(matvec.Tile(256, 1), torch.eye(16), *weight)
    assert torch.equal(found.T, plain.dequantize(weight, torch.float32))


@pytest.mark.parametrize("make", [fp8, nvfp4])
@pytest.mark.parametrize(("tile", "dtype"), list(zip(matvec.TILES, DTYPES, strict=True)))
def test_sizes_that_no_tile_divides_give_the_dequantized_product(make, tile, dtype):
    # One more than a tile, each way.
    rows, columns = tile.outputs + 1, (32 * tile.warps + 1) * (8 if make is fp8 else 16)
    layer = make(rows, columns, dtype, bias=torch.randn(rows))
    inputs = torch.randn(2, 1, 2 * columns).to(dtype)[:, :, 1::2]
    expected = layer(inputs)
    layer.fused, layer.dequantize = tuning.FusedKernel(partial(matvec.multiply, tile), 2), None
    found = layer(inputs)
    assert found.shape == (2, 1, rows)
    assert error(found, expected) < max(torch.finfo(dtype).eps, 1e-5)


def test_one_row_moves_about_the_packed_weights_bytes():
    shares = traffic((32, 1024))
    assert 0.5 < shares["FP8"][0] <= TARGETS["FP8"]
    assert 0.28 < shares["NVFP4"][0] <= TARGETS["NVFP4"]


def test_the_fastest_tile_serves_for_as_many_rows_as_it_wins():
    # Each tile at one row; then the best and the dequantizing path in turn, at 1, 2 and 4 rows.
    times = iter([3, 1, 2, 1, 3, 2, 3, 4, 3])
    chosen = tuning.fastest_kernel([nvfp4(4, 32)], torch.float32, lambda work: next(times))
    assert (chosen.multiply.args, chosen.most_rows) == ((matvec.TILES[1],), 2)
    assert tuning.fastest_kernel([nvfp4(4, 32)], torch.float32, lambda work: 1) is None


def test_a_kernel_that_is_wrong_is_never_chosen(monkeypatch, caplog):
    multiply, times = matvec.multiply, iter(range(100))
    monkeypatch.setattr(matvec, "multiply", lambda *arguments: multiply(*arguments) * 1.03)
    layer = fp8(4, 32, torch.bfloat16)
    assert tuning.fastest_kernel([layer], torch.bfloat16, lambda work: next(times)) is None
    assert "wrong results" in caplog.text


def test_tuned_layers_run_inside_a_graph(device, monkeypatch):
    timer, times = tuning.seconds_in_a_graph, iter(range(100))
    monkeypatch.setattr(tuning, "_ROWS", (1,))
    monkeypatch.setattr(matvec, "TILES", matvec.TILES[:1])
    # The interpreter would lose every race, so the real timing runs and its result is replaced.
    monkeypatch.setattr(tuning, "seconds_in_a_graph", lambda work: timer(work) and next(times))
    model = nn.Sequential(nvfp4(8, 32), fp8(4, 8), fp8(4, 4)).to("cuda")
    first, second = torch.randn(2, 1, 32, device="cuda")
    expected = model(second)
    tuning.tune_linears(model, torch.float32)
    assert [bool(layer.fused) for layer in model] == [True, True, False]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = model(first)
    first.copy_(second)
    graph.replay()
    assert 0 < error(outputs, expected) < 1e-5


def test_a_kernel_that_cannot_launch_leaves_the_layers_as_they_were(device, monkeypatch, caplog):
    monkeypatch.setattr(matvec, "fp8_rows", None)
    layer = fp8(4, 32).to("cuda")
    tuning.tune_linears(layer, torch.float32)
    assert layer.fused is None
    assert "do not run here (TypeError" in caplog.text


def test_packing_in_one_pass_gives_the_bytes_of_the_plain_way():
    # Blocks from zero up to the largest, and then every code under every scale, which has ties.
    spread = (torch.randn(130, 80) * 2.0 ** torch.randint(-16, 9, (130, 1))).bfloat16()
    spread[0] = 0
    exact = plain.dequantize(every_case(global_scale=1.0), torch.float32).nan_to_num()[:, ::15]
    for matrix in (spread, exact[:, :32].clamp(-2688, 2688)):
        expected = pack_with_scale(matrix, torch.tensor(1.0))
        codes, scales = pack_tiled(matrix, torch.tensor(1.0))
        assert torch.equal(codes, expected.codes)
        assert torch.equal(scales, tiled_scales(expected.scales))
