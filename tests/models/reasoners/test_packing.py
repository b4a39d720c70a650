import pytest
import torch

from cosmos_demo.backends.agreement import compare, trace
from cosmos_demo.backends.torch.backend import load_in_torch
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Footprint, Plan
from cosmos_demo.quant.fp8 import Fp8Linear
from tests.support.asking import answer, job, noise_clip
from tests.support.machines import GB, cpu


def load(manager, folder, arithmetic="fp32", packing=""):
    plan = Plan("any", arithmetic, True, "", Footprint(0, 0, 0), packing=packing)
    load = LoadRequest(folder, plan, cpu())
    return load_in_torch(manager.reasoner(str(folder)), load)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["qwen3_vl", "cosmos3_edge"])
def test_packing_saves_the_planned_memory_and_stays_close_to_dense(reasoner, manager, architecture):
    folder, jobs = reasoner(architecture, spread=0.1), [job(noise_clip(seed)) for seed in (0, 1)]
    dense, weights = load(manager, folder), manager.reasoner(str(folder)).shape.layer_parameters
    leader, divergences = trace(dense, jobs, None, id), []
    for packing, bytes_a_weight in (("fp8", 1), ("nvfp4", 0.5625)):
        packed = load(manager, folder, packing=packing)
        saved = dense.held_bytes() - packed.held_bytes()
        assert saved == pytest.approx(weights * (4 - bytes_a_weight), rel=0.03)
        divergences.append(compare(leader, trace(packed, jobs, leader, id)).kl)
    assert 0 < divergences[0] < 0.01
    assert divergences[0] < divergences[1] < 0.1
    # Giving a weight's pages back must never reach the file.
    assert compare(leader, trace(load(manager, folder), jobs, leader, id)).kl == 0


@pytest.mark.slow
def test_a_reasoner_is_packed_on_request_or_when_dense_does_not_fit(reasoner, manager):
    dense = Manager(detect=cpu, precision="bf16").plan(manager.reasoner(str(reasoner())))
    managers = [
        Manager("fake-quant", cpu),
        Manager(detect=cpu, precision="nvfp4"),
        Manager(detect=lambda: cpu((dense.footprint.total - 1000) / GB)),
    ]
    replies = [answer(each, reasoner(), job()) for each in managers]
    assert {done.backend for done in replies} == {"fake-quant"}
    assert [done.precision for done in replies] == ["fp8", "nvfp4", "fp8"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_fp8_value_decodes_exactly(device, dtype):
    values = torch.arange(256, dtype=torch.uint8).view(torch.float8_e4m3fn).float().nan_to_num(0)
    weight = torch.stack([values, values / 64, 0 * values]).to(device)
    assert torch.equal(Fp8Linear(weight, None, dtype).dequantize(), weight.to(dtype))
