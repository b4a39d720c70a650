import re

import pytest
from playwright.sync_api import expect

from cosmos_demo.engines.manager import Manager
from tests.support.machines import cpu
from tests.support.onnx_tensorrt import gpu_on_the_cpu
from tests.support.page import ask, button

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def engines_tab(page, name):
    page.get_by_role("tab", name="Engines").click()
    return page.locator("#engines .model").filter(has=page.get_by_text(name, exact=True))


def test_the_owner_downloads_builds_loads_and_unloads(
    open_page, start_app, reasoner, hub, tensorrt, steps
):
    hub.publish("someone/fine-tune", reasoner(spread=0.1))
    page = open_page(start_app("someone/fine-tune", Manager(detect=lambda: gpu_on_the_cpu((8, 6)))))
    row = engines_tab(page, "fine-tune")
    expect(page.locator(".machine")).to_contain_text(re.compile("Test GPU.*8.6.*GB free", re.S))
    expect(row.locator(".runs")).to_have_text("torch BF16")
    expect(row.locator(".advice")).to_have_text("cosmos-demo build --model someone/fine-tune")
    row.locator("summary").click()
    expect(row.locator(".reasons")).to_contain_text("tensorrt BF16: No engine has been built")
    button(row, "Download").click()
    expect(row.locator(".marks")).to_contain_text("downloaded")

    steps.slow_down(0.2)
    button(row, "Build engine").click()
    expect(row.locator(".status")).to_contain_text("Checking the BF16 engine")
    button(row, "Stop").click()
    expect(row.locator(".note")).to_have_text("Stopped.")
    steps.slow_down(0.006)
    button(row, "Load").click()
    expect(row.locator(".note")).to_contain_text("agreed with PyTorch")
    expect(page.locator(".machine .loaded")).to_have_text("1 model loaded")

    page.get_by_role("tab", name="Ask").click()
    button(page, "Dominoes").click()
    ask(page, "Why?")
    expect(page.locator(".turn .line")).to_contain_text("tensorrt BF16 on Test GPU")
    button(engines_tab(page, "fine-tune"), "Unload").click()
    expect(page.locator(".machine .loaded")).to_have_text("0 models loaded")


def test_on_a_shared_app_it_is_read_only_also_for_a_direct_request(open_page, start_app, reasoner):
    manager = Manager(detect=cpu)
    url = start_app(reasoner(), manager, shared=True)
    page = open_page(url, viewport={"width": 390, "height": 844})
    expect(engines_tab(page, "Pocket").locator(".runs")).to_have_text("fake-quant NVFP4")
    expect(page.locator("#engines button")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    config = page.request.get(f"{url}config").json()
    index = next(each["id"] for each in config["dependencies"] if each["api_name"] == "act")
    asked = {"action": "load", "key": "pocket"}
    call = {"data": [], "fn_index": index, "event_data": asked, "session_hash": "direct"}
    page.request.post(f"{url}gradio_api/queue/join", data=call)
    reply = page.request.get(f"{url}gradio_api/queue/data?session_hash=direct").text()
    assert "This app is shared, so it is read-only." in reply
    assert not any("pocket" in key for key in manager.loaded())
