import re

import pytest
from playwright.sync_api import expect

from cosmos_demo.cli import main
from cosmos_demo.settings import home
from tests.support.app_process import app_process
from tests.support.asking import THOUGHT
from tests.support.page import button
from tests.support.serving import free_port
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
# Notes every address that the server looks up or connects to.
WATCHED = """
import sys
log = open(sys.argv.pop(1), "a", buffering=1)
second = lambda arguments: arguments[1]
places = {"socket.connect": second, "socket.sendto": second, "socket.getaddrinfo": tuple}
def hook(event, arguments):
    if event in places and isinstance(place := places[event](arguments), tuple):
        print(place[0], file=log)
sys.addaudithook(hook)
from cosmos_demo.cli import main
raise SystemExit(main())
"""


def test_a_day_at_the_kiosk(open_page, reasoner, tmp_path, capsys):
    model, log = str(reasoner("qwen3_vl", *THOUGHT)), tmp_path / "addresses"
    assert main(["prepare", "--model", model]) == 0
    assert "Recorded 4 answers and 4 results" in capsys.readouterr().out
    command = (
        "-c",
        WATCHED,
        log,
        "--kiosk",
        "--idle=10",
        "--no-browser",
        "--model",
        model,
        f"--port={free_port()}",
    )
    with app_process(*command) as (app, url):
        page = open_page(
            url,
            ".kiosk",
            expected=("ERR_", "Failed to fetch", "network error"),
            viewport={"width": 1920, "height": 1080},
            has_touch=True,
        )
        history = page.evaluate("history.length")
        expect(page.locator(".attract .label")).to_contain_text(
            "Replay · made by this machine", timeout=120_000
        )
        expect(page.locator(".attract .line")).not_to_be_empty()
        page.keyboard.press("Tab")
        expect(page.locator(".attract")).to_be_focused()
        page.locator(".attract").tap()
        assert (
            not page.locator("a[href], input, textarea, select, footer")
            .filter(visible=True)
            .count()
        )
        page.locator(".choice").first.tap()
        expect(page.locator(".reply .answer strong")).to_have_text("Yes")
        expect(page.locator(".reply .line")).to_contain_text("clip cached")
        button(page, "Imagine").tap()
        expect(page.locator(".viewer .label")).to_contain_text("Replay")
        button(page, "Still").tap()
        expect(page.locator(".viewer .picture")).to_have_attribute("src", re.compile("result.png"))
        expect(page.locator(".viewer .label")).to_be_hidden()
        assert list(home().glob("uploads/*/results/*/*/result.png"))
        page.evaluate("localStorage.note = 'mine'")

        expect(page.locator(".attract")).to_be_visible()
        expect(page.locator(".reply")).to_have_text(re.compile(r"^\s*(prompted)?\s*$"))
        wait_until(
            lambda: (
                not [*home().glob("uploads/*/results/*/*"), *home().glob("uploads/*/visits/*/*")]
            )
        )
        assert page.evaluate("[localStorage.length, history.length]") == [0, history]

        page.set_viewport_size({"width": 1080, "height": 1920})
        page.locator(".attract").tap()
        for box in (each.bounding_box() for each in page.locator(".kiosk button:visible").all()):
            assert min(box["width"], box["height"]) >= 60
            assert box["x"] + box["width"] <= 1080
            assert box["y"] + box["height"] <= 1920
        button(page, "Live camera").tap()
        button(page, "Is someone waving?").tap()
        expect(page.locator(".live .webcam")).to_be_visible()

        app.kill()
        expect(page.locator(".splash")).to_contain_text("Back in a moment")
        expect(page.locator(".splash")).to_be_visible()
    with app_process(*command):
        expect(page.locator(".splash")).to_be_hidden(timeout=120_000)
        page.locator(".attract").tap()
        page.locator(".choice").first.tap()
        expect(page.locator(".reply .answer strong")).to_have_text("Yes")
        page.close()
    assert set(log.read_text().split()) == {"127.0.0.1"}
