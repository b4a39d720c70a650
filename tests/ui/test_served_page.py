import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from cosmos_demo.media import png_bytes
from tests.support.page import ask, button, open_generate, pick
from tests.support.scripted_server import DROP, Reply
from tests.support.serving import free_port, served_by

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_every_tab_waits_for_its_server_and_then_runs_on_it(
    open_page, start_app, scripted, hub, monkeypatch
):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "sk-secret")
    ports = free_port(), free_port()
    page = open_page(start_app(manager=served_by(*(f"127.0.0.1:{port}" for port in ports))))
    expect(page.locator(".model-card").first).to_contain_text("cannot be reached")
    page.get_by_role("tab", name="Engines").click()
    expect(page.locator(".engines .lead")).to_contain_text("cannot be reached")

    reasoner, omni = scripted(port=ports[0]), scripted("nvidia/Cosmos3-Nano", port=ports[1])
    reasoner.chat([{"reasoning": "Clear."}, "Half an", DROP], [{"reasoning": "Clear."}, "Go."])
    page.get_by_role("tab", name="Ask").click()
    button(page, "Warehouse").click()
    ask(page, "Safe?")
    expect(page.locator(".turn .error")).to_contain_text("dropped the connection")
    expect(page.locator(".turn .answer")).to_have_text("Half an")
    expect(button(page, "Continue")).to_have_count(0)
    button(page, "Retry").click()
    expect(page.locator(".turn .answer")).to_have_text(["Half an", "Go."])
    expect(page.locator(".turn .line").last).to_contain_text("Cosmos-Reason2-2B · served by vLLM")

    picture = base64.b64encode(png_bytes(np.zeros((480, 832, 3), np.uint8))).decode()
    omni.on("POST /v1/images/generations", Reply(200, {"data": [{"b64_json": picture}]}))
    open_generate(page)
    page.locator("#mode").get_by_text("Image").click()
    page.locator("#prompt textarea").fill("A kite.")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .line")).to_contain_text("served by vLLM-Omni")
    expect(page.locator("#ideas .tile")).to_have_count(3)
    button(page, "Reproduce").click()
    expect(page.locator("#gallery .tile")).to_have_count(2)
    first, second = omni.sent("POST /v1/images/generations")
    assert first == second

    # A local model stays on the menu, and can be compared with the server's.
    pick(page, "Model", "Pocket (miniature), on this machine")
    expect(page.locator(".settings-summary")).to_have_text("128×128 · 8 steps")
    pick(page, "Compare with", "The server’s model")
    button(page, "Generate").click()
    expect(page.locator(".comparison .sides th")).to_have_text(
        ["Pocket (miniature)", "Cosmos3-Nano"]
    )
    expect(page.locator(".comparison tr", has_text="Weights")).to_contain_text("Not reported")
    expect(page.locator(".comparison tr", has_text="Size")).to_contain_text("128×128Size832×480")
    expect(page.locator(".comparison .sentence")).to_contain_text("the work was not the same")
    button(page, "Reproduce").click()
    expect(page.locator("#gallery .tile")).to_have_count(5)
    assert len(omni.sent("POST /v1/images/generations")) == 3

    page.get_by_role("tab", name="Engines").click()
    expect(page.locator(".model .runs", has_text="On a server")).to_have_count(2)
    expect(page.locator(".model .title", has_text="Pocket").first).to_contain_text("loaded")
    assert "sk-secret" not in page.content() + page.request.get(f"{page.url}config").text()
