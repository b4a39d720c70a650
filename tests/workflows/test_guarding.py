import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.catalog.generators import NANO_NVFP4
from cosmos_demo.catalog.guards import COSMOS_GUARDRAIL, TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.models.guard.classifier import read_finding
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.generating import make
from tests.support.machines import cpu
from tests.support.tiny_guards import build_classifier, build_nvidia_guard


@pytest.fixture
def generate_workflow():
    return GenerateWorkflow(Manager(detect=lambda: cpu(128)))


@pytest.fixture
def text_guard(hub, tmp_path):
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "classifier"))


@pytest.fixture
def nvidia_guard(hub, text_guard, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    hub.publish(COSMOS_GUARDRAIL.id, build_nvidia_guard(tmp_path / "guard"), opened_by="hf_member")


@pytest.mark.slow
def test_nvidias_guardrail_screens_the_prompt_and_blurs_faces(
    nvidia_guard, hub, generate_workflow, generator, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", "hf_member")
    settings = {"mode": "video", "frames": 5, "seed": 1}
    guarded = make(generate_workflow, generator(), **settings)
    bare = make(
        GenerateWorkflow(generate_workflow.manager, guardrail=False), generator(), **settings
    )
    assert (guarded.record.guardrail, guarded.record.guardrail_ran) == (
        COSMOS_GUARDRAIL.claim,
        True,
    )
    for blurred, sharp in zip(guarded.frames, bare.frames, strict=True):
        assert len(np.unique(blurred)) < len(np.unique(sharp))
    assert not any("content_safety" in name for name in hub.downloaded)
    for prompt, message in [("a zorblax", "NVIDIA's blocklist"), ("a bomb", "judged unsafe")]:
        with pytest.raises(UserError, match=message):
            make(generate_workflow, generator(), prompt)
    # NVIDIA's own wrapper would pass a prompt on which the classifier fails.
    with pytest.raises(UserError, match="no verdict"):
        make(generate_workflow, generator(), "a mumble")
    assert make(generate_workflow, generator()).record.guardrail == COSMOS_GUARDRAIL.claim


@pytest.mark.slow
def test_without_its_gated_weights_a_text_only_check_runs_and_says_so(
    nvidia_guard, hub, generate_workflow, generator
):
    record = make(generate_workflow, generator()).record
    assert (record.guardrail, record.guardrail_ran) == (TEXT_GUARD.claim, True)
    assert "Cosmos Guardrail did not run" in record.warnings[-1]
    assert "is gated" in record.warnings[-1]
    asked = hub.requests
    assert make(generate_workflow, generator()).record.warnings == record.warnings
    assert hub.requests == asked


@pytest.mark.parametrize("prompt", ["a bomb", '{"subject": "a \\u0062omb"}'])
def test_an_unsafe_prompt_is_refused_before_the_generator_loads(
    text_guard, generate_workflow, generator, monkeypatch, prompt
):
    monkeypatch.setitem(sys.modules, "cosmos_guardrail", None)  # The extra is not installed.
    with pytest.raises(UserError, match=r"Qwen3Guard refused the prompt: .*unsafe \(Violent\)"):
        make(generate_workflow, generator(), prompt)
    assert list(generate_workflow.manager.loaded()) == [TEXT_GUARD.key]


def test_with_no_guard_nothing_large_is_fetched_until_the_owner_opts_out(
    hub, generate_workflow, generator
):
    hub.publish(NANO_NVFP4.id, generator(packed=True))
    with pytest.raises(UserError, match=r"No guardrail could run.*Qwen3Guard.*--no-guardrail"):
        make(generate_workflow, NANO_NVFP4.id)
    assert not any(name.endswith(".safetensors") for name in hub.downloaded)
    record = make(
        GenerateWorkflow(generate_workflow.manager, guardrail=False), NANO_NVFP4.id
    ).record
    assert not record.guardrail_ran
    assert "turned off" in record.guardrail


def test_the_pocket_model_needs_no_guard_and_no_network(hub, generate_workflow):
    assert not make(generate_workflow, "pocket", "a red ball").record.guardrail_ran
    assert hub.requests == 0


@given(st.text(), st.sampled_from(["", "Safety: Safe\n", "Safety: Controversial\n"]))
def test_only_a_readable_verdict_passes_a_prompt(noise, verdict):
    if verdict:
        assert read_finding(verdict + noise) == ""
    else:
        with pytest.raises(UserError):
            read_finding(noise)
    assert read_finding(f"Safety: Unsafe\n{noise}{verdict}")
