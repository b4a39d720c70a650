import pytest

from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_DENSE, NANO_NVFP4, POCKET
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.catalog.reasoners import REASON2_2B
from cosmos_demo.engines.defaults import default_generator
from cosmos_demo.engines.planner import Overrides, pick, plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.quant.skeleton import build_skeleton
from cosmos_demo.workflows.real_generator import real_generator_advice
from tests.support.machines import cpu, gpu


@pytest.mark.parametrize(
    ("model", "machine", "expected"),
    [
        (NANO_NVFP4, gpu(11.6, (8, 6)), "fake-quant bf16 offloaded"),
        (NANO_NVFP4, gpu(15.5, (7, 5)), "fake-quant fp16 offloaded"),
        (NANO_NVFP4, gpu(23.5), "fake-quant bf16"),
        (NANO_NVFP4, gpu(47), "fake-quant bf16 unpacked"),
        (NANO_NVFP4, gpu(7.5), None),
        (NANO_NVFP4, cpu(23, bf16=True), "fake-quant bf16"),
        (NANO_DENSE, gpu(23.5), "torch bf16 offloaded"),
        (NANO_DENSE, gpu(84), "torch bf16"),
        (NANO_DENSE, gpu(15.5), None),
        (EDGE_DENSE, gpu(7.8), "torch bf16 offloaded"),
        (POCKET, cpu(1), "fake-quant fp32"),
    ],
)
def test_the_placement_follows_the_machine(model, machine, expected):
    plan = plans_for(model, machine)[-1]
    marks = [mark for mark in ("offloaded", "unpacked") if getattr(plan, mark)]
    found = " ".join([plan.backend, plan.arithmetic, *marks])
    assert (found if plan.runs else None) == expected


@pytest.mark.parametrize(
    ("machine", "model", "advice"),
    [
        (cpu(64), POCKET, "Cosmos3-Nano-NVFP4 and Cosmos3-Edge would fit this machine."),
        (cpu(8), POCKET, "No real generator fits"),
        (gpu(3.8), POCKET, "the smallest, Cosmos3-Edge, needs about"),
        (gpu(7.8), EDGE_DENSE, "Cosmos3-Edge would fit this machine."),
        (gpu(11.6), NANO_NVFP4, "Cosmos3-Nano-NVFP4 and"),
    ],
)
def test_the_pocket_model_is_the_default_only_where_nothing_real_is_practical(
    machine, model, advice
):
    assert default_generator(machine, REASON2_2B).model is model
    assert advice in real_generator_advice(machine)


@pytest.mark.parametrize("unified", [False, True])
def test_a_generator_fits_only_together_with_its_guard(unified):
    machines = (gpu(tenths / 10, unified=unified) for tenths in range(50, 300))
    smallest = next(machine for machine in machines if plans_for(NANO_NVFP4, machine)[-1].runs)
    own, guard = (pick(model, smallest).footprint for model in (NANO_NVFP4, TEXT_GUARD))
    assert guard.total > 1.5e9
    assert own.resident + guard.total <= smallest.memory.free
    assert (guard.resident > 0) == unified


def test_a_backend_that_cannot_run_a_model_is_an_error_and_not_a_swap():
    with pytest.raises(UserError, match=r"cannot run on torch here.*has fake-quant"):
        pick(NANO_NVFP4, gpu(80), Overrides("torch"))


def test_the_catalogs_tower_is_nanos():
    layers = build_skeleton({}).layers
    matrices = sum(weight.numel() for weight in layers.parameters() if weight.ndim == 2)
    assert matrices == 2 * NANO_NVFP4.shape.tower_parameters
