"""With no GPU, the Ask tab falls back on the stand-in, and offers Cosmos in one click."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2, STAND_IN
from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import load_examples
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.machines import cpu, laptop
from tests.support.page import ask, button
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("short_onnx_check")]


def test_a_failed_download_falls_back_and_the_offer_then_loads_cosmos(
    hub, reasoner, open_page, start_app, monkeypatch
):
    # The tiny checkpoint that is published under the stand-in's name has Qwen's architecture.
    monkeypatch.setitem(vars(STAND_IN), "family", replace(REASON2, stand_in=True))
    hub.publish(STAND_IN.id, reasoner("qwen3_vl", "Small"))
    hub.publish(COSMOS3_EDGE.id, edge := reasoner("cosmos3_edge", "Hm", "</think>", "Cosmos"))
    del hub.repos[COSMOS3_EDGE.id]["vision_encoder/model.safetensors"]
    page = open_page(start_app(manager=Manager(detect=laptop)))
    card, offer = page.locator(".model-card").first, page.locator("#ask-offer")
    button(page, "Dominoes").click()
    ask(page, "Who?")
    expect(page.locator(".turn .answer")).to_have_text("Small")
    expect(page.locator(".turn")).to_contain_text("So SmolVLM2-500M answers instead")
    expect(card).to_contain_text("stand-in")
    expect(offer).to_contain_text(re.compile(r"download of about 4.9 GB\. Expect about \d+ s"))

    hub.publish(COSMOS3_EDGE.id, edge)
    offer.get_by_role("button", name="Use Cosmos3-Edge").dblclick()
    expect(card).to_contain_text(re.compile(r"Cosmos3-Edge.*it sees \d frames in \d+ tokens"))
    expect(offer.get_by_role("button")).to_be_hidden()
    ask(page, "And now?")
    expect(page.locator(".turn .answer").last).to_have_text("Cosmos")
    expect(page.locator(".turn .line").last).to_contain_text("onnx INT8")


def test_the_first_example_is_encoded_before_anybody_asks(reasoner, start_app):
    manager, folder = Manager(detect=cpu), str(reasoner("qwen3_vl", "Yes"))
    start_app(folder, manager)
    wait_until(
        lambda: manager.loaded() and manager._pool._entries[folder].model._clips.held_bytes()
    )
    first = next(iter(load_examples().values()))
    *_, done = AskWorkflow(manager).ask(AskRequest(first.video, "Ready?", AskOptions(folder)))
    assert done.cached_tokens > 0
