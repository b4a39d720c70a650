"""Every kind of model, through the manager, on a device that obeys the rules of Apple's GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models import attention
from cosmos_demo.models.guard.job import ScreenJob
from tests.support import asking, generating
from tests.support.machines import cpu
from tests.support.shadow_device import shadow_device
from tests.support.tiny_guards import build_classifier

MAC = MACHINES["macbook"]
MAC_IN_FP16 = replace(MAC, gpu=replace(MAC.gpu, bf16_failed=True))
FEW_SCORES = 2000


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", FEW_SCORES)


@pytest.mark.parametrize("kind", ["full", "causal", "masked", "padded"])
def test_attention_in_chunks_is_torchs(kind):
    torch.manual_seed(0)
    queries, keys, values = (torch.randn(2, heads, 37, 8) for heads in (6, 2, 2))
    mask = {"masked": torch.rand(2, 1, 37, 37) > 0.3, "padded": torch.rand(2, 1, 1, 37) > 0.3}
    expected = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, mask.get(kind), is_causal=kind == "causal", enable_gqa=True
    )
    found = attention.attend_in_chunks(
        queries, keys, values, mask.get(kind), causal=kind == "causal"
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "machine", "precision"),
    [
        ("qwen3_vl", MAC, "bf16"),
        ("qwen3_vl", MAC, "fp8"),
        ("qwen3_vl", MAC, "nvfp4"),
        ("cosmos3_edge", MAC_IN_FP16, "fp16"),
        ("cosmos3_omni", MAC, "bf16"),
        ("smolvlm", MAC, "bf16"),
    ],
)
def test_a_reasoner_answers_as_on_the_cpu(reasoner, architecture, machine, precision):
    folder = reasoner(architecture, *asking.THOUGHT)
    asked = replace(asking.job(), sampling=replace(asking.job().sampling, temperature=0.01))
    expected = asking.answer(Manager("torch", detect=cpu), folder, asked)
    with shadow_device("mps") as device:
        found = asking.answer(Manager(detect=lambda: machine, precision=precision), folder, asked)
    assert (found.answer, found.reasoning) == (expected.answer, expected.reasoning)
    assert 0 < device.most_scores <= FEW_SCORES


def test_a_reasoners_logits_are_those_of_stock_attention(reasoner):
    from cosmos_demo.models.reasoners.weights import load_model

    model, tokens = load_model("tiny", reasoner(), "fp32", "cpu"), torch.arange(40)[None]

    def logits():
        first = model(tokens[:, :30], use_cache=True)
        more = model(tokens[:, 30:39], cache=first.cache)
        return torch.cat(
            [first.logits, more.logits, model(tokens[:, 39:], cache=more.cache).logits], 1
        )

    expected = logits()
    attention.use_chunked_attention(model)
    torch.testing.assert_close(logits(), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "asked"),
    [
        (None, generating.job(prompt="A blue square.", width=128, height=128, previews=True)),
        ({"kind": "edge"}, generating.job("continue")),
        ({"packed": True, "sound": True}, generating.job("animate", sound=True, approximate=True)),
    ],
)
def test_a_generator_draws_what_the_cpu_does(generator, options, asked):
    name = generator(**options) if options else "pocket"
    expected = generating.frames_of(Manager(detect=lambda: cpu(bf16=True)), name, asked)
    with shadow_device("mps") as device:
        found = generating.frames_of(Manager(detect=lambda: MAC), name, asked)
    assert device.calls["conv3d"]
    assert np.abs(found.astype(int) - expected).mean() < 1


def test_the_guard_screens_a_prompt(hub, tmp_path):
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "guard"))
    with shadow_device("mps") as device:
        manager = Manager(detect=lambda: MAC)
        found = [list(manager.run(TEXT_GUARD, ScreenJob(text)))[-1] for text in ("kite", "bomb")]
    assert [each.objection for each in found] == ["", "it was judged unsafe (Violent)"]
    assert device.most_scores
