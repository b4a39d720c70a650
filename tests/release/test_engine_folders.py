"""What the release built and checked is still found, and is never misread."""

import platform
import shutil

import pytest
from huggingface_hub import constants

from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.settings import home
from tests.release.released import STORED

MODEL = "nvidia/Cosmos-Reason2-2B"


@pytest.fixture
def plan(reasoner, tmp_path, monkeypatch):
    """How a downloaded model would run on a named machine."""
    snapshots = tmp_path / "cache" / f"models--{MODEL.replace('/', '--')}" / "snapshots"
    shutil.copytree(reasoner(), snapshots / ("a" * 40))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")

    def on(machine, backend=None, precision=None):
        manager = Manager(backend, precision=precision, detect=lambda: MACHINES[machine])
        chosen = manager.plan(manager.reasoner(MODEL))
        return chosen.backend, chosen.precision

    return on


def test_tensorrt_engines_have_other_inputs_now_and_are_refused_until_they_are_rebuilt(plan):
    """The engine files here hold a few bytes. Planning reads only the manifests."""
    shutil.copytree(STORED / "engines", home() / "engines")
    assert plan("h100") == ("torch", "bf16")
    # The second failed its check, which says nothing of the engine that would be built now.
    for machine, precision in (("h100", "bf16"), ("t4", "fp16")):
        with pytest.raises(UserError, match=r"another version of the app.*cosmos-demo build"):
            plan(machine, "tensorrt", precision)


def test_a_failed_check_of_edge_llm_is_remembered(plan):
    assert plan("agx-orin") == ("edge-llm", "fp16")
    shutil.copytree(STORED / "edge-llm", home() / "edge-llm")
    assert plan("agx-orin") == ("torch", "bf16")
