import re
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from cosmos_demo.engines.manager import Manager
from cosmos_demo.hardware import GpuTrouble
from tests.support.machines import cpu
from tests.support.onnx_tensorrt import gpu_on_the_cpu
from tests.support.page import ask, button, open_generate, too_small_to_touch
from tests.support.serving import free_port, served_by

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def engines_tab(page, name):
    page.get_by_role("tab", name="Engines").click()
    return page.locator("#engines .model").filter(has=page.get_by_text(name, exact=True))


def test_the_owner_downloads_builds_loads_and_unloads(
    open_page, start_app, reasoner, hub, tensorrt, steps
):
    hub.publish("someone/fine-tune", reasoner(spread=0.1))
    manager = Manager(detect=lambda: gpu_on_the_cpu((8, 6)))
    page = open_page(start_app("someone/fine-tune", manager, generator="Cosmos3-Edge"))
    row = engines_tab(page, "fine-tune")
    expect(page.locator(".machine")).to_contain_text(re.compile("Test GPU.*8.6.*GB free", re.S))
    expect(page.locator(".engines .lead")).to_contain_text("By default, fine-tune and Cosmos3-Edge")
    expect(page.locator(".headings").first).to_contain_text("Memory neededDownload")
    expect(row.locator(".runs")).to_have_text("16-bit, on the GPU")
    expect(row.locator(".download")).to_have_text(re.compile(r"\d+ [kM]B"))
    unpublished = engines_tab(page, "Cosmos3-Edge").last
    expect(unpublished.locator(".download")).to_have_text("about 8.1 GB")
    expect(engines_tab(page, "Cosmos-Reason2-2B").locator(".marks")).to_have_text("needs a token")
    row.locator("summary").click()
    expect(row.locator(".reasons")).to_contain_text("tensorrt BF16: No engine has been built")
    expect(row.locator(".advice")).to_have_text("cosmos-demo build --model someone/fine-tune")

    page.set_viewport_size({"width": 390, "height": 720})
    assert not too_small_to_touch(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 1280, "height": 800})

    gate = threading.Event()
    hub.halfway = lambda name: name.endswith(".safetensors") and gate.wait(90)
    button(row, "Download").dblclick()
    expect(row.locator(".status")).to_contain_text("Downloading")
    page.get_by_role("tab", name="Ask").click()
    expect(engines_tab(page, "fine-tune").locator(".status")).to_contain_text("Downloading")
    page.reload()
    expect(row.locator(".status")).to_contain_text("Downloading")
    gate.set()
    expect(row.locator(".download")).to_have_text("On this machine")

    steps.slow_down(0.2)
    button(row, "Build engine").click()
    expect(row.locator(".status")).to_contain_text("Checking the BF16 engine")
    button(row, "Stop").click()
    expect(row.locator(".note")).to_have_text("Stopped.")
    steps.slow_down(0.006)
    button(row, "Load").click()
    expect(row.locator(".note")).to_contain_text("agreed with PyTorch")
    expect(row.locator(".runs")).to_have_text("16-bit, with TensorRT")
    expect(page.locator(".machine .loaded")).to_have_text("1 model loaded")

    page.get_by_role("tab", name="Ask").click()
    button(page, "Dominoes").click()
    ask(page, "Why?")
    expect(page.locator(".turn").last).to_contain_text("tensorrt BF16 on Test GPU")
    button(engines_tab(page, "fine-tune"), "Unload").click()
    expect(page.locator(".machine .loaded")).to_have_text("0 models loaded")


def test_on_a_space_visitors_can_change_nothing_and_see_nothing_that_is_for_the_owner(
    open_page, start_app, hub, monkeypatch
):
    monkeypatch.setenv("SPACE_ID", "someone/cosmos-demo")
    trouble = GpuTrouble("The driver is too old.", "Update it:", "sudo apt upgrade")
    address = f"127.0.0.1:{free_port()}"
    manager = served_by(address, detect=lambda: replace(cpu(), trouble=trouble))
    url = start_app(manager=manager, host="127.0.0.1", shared=True)
    page = open_generate(open_page(url))
    expect(page.locator("#gpu-banner")).to_have_text("Models run on the CPU for now.")
    expect(page.locator(".terms")).to_contain_text("Only you see your files")
    expect(engines_tab(page, "Pocket").locator(".runs")).to_have_text("4-bit, on the CPU")
    expect(page.locator(".engines .lead")).to_contain_text("A model is not available.")
    expect(page.locator("#engines button")).to_have_count(0)
    expect(page.locator(".model-card").first).to_contain_text("not available")
    said = " ".join(page.locator("#engines, .model-card, .terms").all_text_contents())
    assert not [secret for secret in (address, "HF_TOKEN", "sudo") if secret in said]

    components = page.request.get(f"{url}config").json()["components"]
    engines = next(each["id"] for each in components if each["props"].get("elem_id") == "engines")
    asked = {"action": "unload", "key": "pocket"}
    call = {"data": asked, "component_id": engines, "fn_name": "act", "session_hash": "direct"}
    reply = page.request.post(f"{url}gradio_api/component_server", data=call).json()
    assert reply["error"]["problem"] == "This app is shared, so it is read-only."
