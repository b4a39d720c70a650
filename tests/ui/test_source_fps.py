"""A raw stream's frame rate, given on the page and to the endpoint."""

import json
from contextlib import closing

import httpx2
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from tests.media.scene import write_video
from tests.support.page import ask, choose, upload

pytestmark = pytest.mark.slow


@pytest.fixture
def raw(tmp_path):
    return write_video(tmp_path / "camera.h264", range(60))


@pytest.fixture(scope="module")
def url(start_module_app, reasoner):
    return start_module_app(reasoner("qwen3_vl", "Dim."))


def test_the_endpoint_takes_it_last_and_works_without_it(url, raw):
    with closing(Client(url, verbose=False, analytics_enabled=False)) as client:
        reply = client.predict(handle_file(raw), "Hm?", False, source_fps=5, api_name="/ask")
    assert (reply["duration"], reply["warnings"]) == (12, [])

    with httpx2.Client(base_url=f"{url.rstrip('/')}/gradio_api/", timeout=60) as http:
        (path,) = http.post("upload", files={"files": (raw.name, raw.read_bytes())}).json()
        media = {"path": path, "meta": {"_type": "gradio.FileData"}}
        released = [media, "Hm?", False, None, None, 4, None, None, None, None, None, None, False]
        event = http.post("call/ask", json={"data": released}).json()["event_id"]
        last = http.get(f"call/ask/{event}").text.strip().rpartition("data: ")[2]
    assert json.loads(last)[0]["duration"] == 3


@pytest.mark.browser
def test_the_pages_warning_leads_to_a_setting_that_retimes_the_clip(open_page, url, raw, video):
    page = open_page(url)
    upload(page, raw)
    warning = page.get_by_text("set the source frame rate")
    expect(warning).to_be_visible()

    choose(page, "Source frame rate", "5")

    expect(page.locator(".timeline .covers")).to_contain_text("0:00.0 to 0:12.0")
    expect(warning).to_have_count(0)
    page.wait_for_function("[...document.querySelectorAll('video')].some(v => v.duration === 12)")

    upload(page, video)
    expect(page.get_by_text("timestamps of its own")).to_be_visible()
    ask(page, "Still there?")
    expect(page.get_by_text("Dim.").first).to_be_attached()
    expect(page.get_by_role("button", name="Ask", exact=True)).to_be_visible()
    choose(page, "Source frame rate", "Auto")
    expect(page.get_by_text("timestamps of its own")).to_have_count(0)
    expect(page.locator(".question")).to_have_text("Still there?")
