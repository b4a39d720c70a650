from dataclasses import replace

import pytest

from cosmos_demo.backends.tensorrt.versions import CLASSIC
from cosmos_demo.catalog import named
from cosmos_demo.catalog.generators import NANO_NVFP4
from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2_2B, REASONERS, STAND_IN
from cosmos_demo.engines.defaults import default_reasoner
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.planner import Overrides, pick, plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Runtime
from cosmos_demo.models.plan import BuildStatus
from tests.support.machines import cpu, gpu


@pytest.mark.parametrize(
    ("name", "machine", "precision"),
    [
        ("SmolVLM2-500M", cpu(4), "fp32"),
        ("Cosmos-Reason2-2B", cpu(32), "fp32"),
        ("Cosmos-Reason2-2B", cpu(10), "bf16"),
        ("Cosmos-Reason2-2B", gpu(15, (7, 5)), "fp16"),
        ("Cosmos3-Edge", gpu(11.5, (8, 6)), "bf16"),
        ("Cosmos-Reason2-8B", gpu(23), "bf16"),
        ("Cosmos3-Nano", gpu(15), None),
        ("Cosmos-Reason2-32B", gpu(47), None),
        ("Cosmos-Reason2-32B", gpu(84, (9, 0)), "bf16"),
    ],
)
def test_precision_and_fit_follow_the_machine(name, machine, precision):
    plans = plans_for(named(name, REASONERS.values()), machine)
    dense = [each for each in plans if each.backend == "torch"]
    assert next((each.precision for each in dense if each.runs), None) == precision
    assert f"{machine.device_name} has" in dense[0].reason


def test_a_refusal_names_the_models_that_fit():
    with pytest.raises(UserError, match="fits: Cosmos-Reason2-2B, Cosmos3-Edge, SmolVLM2-500M"):
        pick(REASONERS["nvidia/Cosmos-Reason2-8B"], gpu(8))


def test_an_unknown_backend_is_an_error_and_not_a_swap():
    with pytest.raises(UserError, match="no backend called 'cuda'"):
        Overrides("cuda")


@pytest.mark.parametrize(
    ("machine", "opens", "model", "reason"),
    [
        (cpu(256), True, STAND_IN, "No NVIDIA GPU"),
        (gpu(140), True, REASON2_2B, "you have access"),
        (gpu(140), False, COSMOS3_EDGE, "gated"),
        (gpu(7.6), False, COSMOS3_EDGE, "gated"),
        (gpu(5.2), False, STAND_IN, "Only Cosmos-Reason2-2B fits, and it needs a token"),
        (gpu(4), True, STAND_IN, "No Cosmos model fits"),
    ],
)
def test_the_default_model_comes_with_its_reason(machine, opens, model, reason):
    default = default_reasoner(machine, reason2_opens=opens)
    assert default.model is model
    assert reason in default.reason


@pytest.mark.parametrize(
    ("model", "machine", "runtime", "remedy"),
    [
        (REASON2_2B, "rtx-4090", None, 'install "tensorrt-rtx-cu13>='),
        (REASON2_2B, "h100", None, 'install "tensorrt-cu13>='),
        (REASON2_2B, "agx-orin", None, "apt install python3-libnvinfer"),
        (NANO_NVFP4, "b200", Runtime(CLASSIC, "10.3.0"), "tensorrt-cu13>=10.8"),
        (
            REASON2_2B,
            "agx-orin",
            Runtime(CLASSIC, "10.3.0"),
            "build --model nvidia/Cosmos-Reason2-2B",
        ),
    ],
)
def test_without_an_engine_pytorch_serves_and_forcing_names_the_next_step(
    model, machine, runtime, remedy
):
    hardware = replace(MACHINES[machine], tensorrt=runtime)
    assert pick(model, hardware).backend != "tensorrt"
    with pytest.raises(UserError, match=f"cannot run on tensorrt here.*{remedy}"):
        pick(model, hardware, Overrides("tensorrt"))


def test_a_precision_that_the_machine_lacks_is_an_error_and_not_a_swap():
    with pytest.raises(UserError, match=r"cannot run on BF16 here.*has torch FP16"):
        pick(REASON2_2B, gpu(15, (7, 5)), Overrides(precision="bf16"))


@pytest.mark.parametrize(
    ("state", "backend"), [("passed", "tensorrt"), ("unchecked", "fake-quant")]
)
def test_only_its_check_needs_room_for_the_dense_model(state, backend):
    model, busy = REASONERS["nvidia/Cosmos-Reason2-8B"], MACHINES["rtx-4090"].with_free(18 * 10**9)
    assert pick(model, busy, builds={"fp8": BuildStatus(state, "")}).backend == backend
