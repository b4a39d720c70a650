import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.catalog.generators import NANO_NVFP4
from cosmos_demo.catalog.guards import COSMOS_GUARDRAIL, TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Blurred, Preview
from cosmos_demo.media import write_png
from cosmos_demo.media.edges import edge_control
from cosmos_demo.media.memory_frames import memory_frames
from cosmos_demo.models.guard.classifier import read_finding
from cosmos_demo.models.guard.job import BlurJob
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from tests.support.generating import make
from tests.support.machines import cpu, gpu
from tests.support.shadow_device import shadow_device
from tests.support.tiny_guards import build_classifier, build_nvidia_guard


@pytest.fixture
def generate_workflow():
    return GenerateWorkflow(Manager(detect=lambda: cpu(128)))


@pytest.fixture
def on_a_gpu():
    with shadow_device():
        yield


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
def test_previews_and_the_starting_picture_have_their_faces_blurred(
    nvidia_guard, generator, monkeypatch, tmp_path, on_a_gpu
):
    generate_workflow = GenerateWorkflow(Manager(detect=lambda: gpu(24)))

    def generate(workflow, options, start):
        results, request = [], GenerateRequest(options, str(generator()), start, previews=True)
        request = replace(request, source_fps=24 if options.controls else None)
        events = list(workflow.generate(request, results.append))
        return results[0], next(event.frame for event in events if isinstance(event, Preview))

    monkeypatch.setenv("HF_TOKEN", "hf_member")
    picture = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    write_png(tmp_path / "face.png", picture)
    options = GenerateOptions("a kite", "animate", size=(32, 32), frames=5, steps=2, seed=1)
    guarded, preview = generate(generate_workflow, options, tmp_path / "face.png")
    assert len(np.unique(guarded.start)) < len(np.unique(picture))
    # The model was given the stored frame, and only the guard stands between it and a preview.
    bare = GenerateWorkflow(generate_workflow.manager, guardrail=False)
    _, sharp = generate(bare, options, guarded.start)
    blur = BlurJob(sharp[None])
    blurred = generate_workflow.manager.complete(COSMOS_GUARDRAIL, blur, Blurred, RunContext())
    assert np.array_equal(preview, blurred.frames[0])
    assert not np.array_equal(preview, sharp)
    again, _ = generate(generate_workflow, options, guarded.start)
    assert np.array_equal(again.frames, guarded.frames)
    # A control that is computed from a clip must not carry its faces either.
    options = replace(options, mode="transfer", frames=None, controls=("edge",))
    restyled, _ = generate(generate_workflow, options, memory_frames([picture] * 2))
    assert np.array_equal(restyled.start[0], guarded.start[0])
    assert np.array_equal(restyled.controls["edge"][0], edge_control(guarded.start[0], "medium"))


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
