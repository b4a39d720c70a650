import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from cosmos_demo.cli import main
from tests.support.app_process import app_process
from tests.support.asking import THOUGHT
from tests.support.page import arrive, button, draw_path
from tests.support.scripted_server import END_EARLY, HANG, Raw, ScriptedServer
from tests.support.serving import question_in, served_by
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
SMALL, IDLE = {"width": 800, "height": 480}, 600
ROOM_FOR_NUMBERS = """list => {
    const [style, pen] = [getComputedStyle(list), new OffscreenCanvas(1, 1).getContext("2d")];
    pen.font = style.font;
    return parseFloat(style.paddingLeft) >= pen.measureText("100. ").width;
}"""


@pytest.fixture(scope="module")
def served_kiosk(start_module_app):
    with closing(ScriptedServer("HuggingFaceTB/SmolVLM2-256M-Video-Instruct")) as server:
        yield start_module_app(manager=served_by(server.url), kiosk=True, idle_seconds=IDLE), server


def open_kiosk(open_page, url, viewport=SMALL):
    outage = ("ERR_", "Failed to fetch", "network error")
    page = open_page(url, ".kiosk", expected=outage, viewport=viewport, has_touch=True)
    expect(page.locator(".splash")).to_be_hidden(timeout=120_000)
    return page


def let_time_pass(page, seconds):
    page.evaluate("ms => { const now = Date.now; Date.now = () => now() + ms; }", 1000 * seconds)


def assert_fits(page, selector, least=44):
    screen, controls = page.viewport_size, page.locator(selector).all()
    assert controls
    for box in (each.bounding_box() for each in controls):
        assert min(box["width"], box["height"]) >= least
        assert box["x"] + box["width"] <= screen["width"]
        assert box["y"] + box["height"] <= screen["height"]


def test_a_prepared_kiosk_replays_and_answers_with_no_network(
    open_page, reasoner, tmp_path, capsys
):
    model, log = str(reasoner("qwen3_vl", *THOUGHT)), tmp_path / "addresses"
    assert main(["prepare", "--model", model]) == 0
    assert "Recorded 4 answers and 4 results" in capsys.readouterr().out
    command = ("-c", WATCHED, log, "--kiosk", "--no-browser", "--model", model)
    with app_process(*command) as (app, url):
        page = open_kiosk(open_page, url, {"width": 1920, "height": 1080})
        history = page.evaluate("history.length")
        # This machine made the answer, and not the clip under it.
        expect(page.locator(".attract .label")).to_have_text("Example clip")
        expect(page.locator(".attract .line")).to_contain_text("Replay · answered here by tiny")
        page.keyboard.press("Tab")
        expect(page.locator(".attract")).to_be_focused()
        let_time_pass(page, 10)
        expect(page.locator(".attract .label")).to_contain_text("Replay · made by this machine")
        expect(page.locator(".attract .caveat")).to_contain_text("not Cosmos")
        page.locator(".attract").tap()
        expect(page.locator(".viewer .label")).to_contain_text("Replay")
        expect(page.locator(".reply .line")).to_contain_text("Made by")
        button(page, "Ask a video").tap()
        expect(page.locator("a[href], input, select, footer").filter(visible=True)).to_have_count(0)
        page.locator(".choice").first.tap()
        expect(page.locator(".reply .answer strong")).to_have_text("Yes")
        expect(page.locator(".reply .details")).to_contain_text("clip cached")
        page.evaluate("localStorage.note = 'mine'")
        button(page, "I’m done").tap()
        expect(page.locator(".attract")).to_be_visible()
        expect(page.locator(".reply")).to_have_text("")
        assert page.evaluate("[localStorage.length, history.length]") == [0, history]
        app.kill()
        expect(page.locator(".splash")).to_contain_text("Back in a moment")
        page.close()
    assert set(log.read_text().split()) == {"127.0.0.1"}


def test_the_ask_screen_on_a_small_display(open_page, served_kiosk):
    url, server = served_kiosk
    page = open_kiosk(open_page, url)
    expect(page.locator(".attract .pitch")).to_contain_text("watches video")
    first = page.locator(".attract .asked").inner_text()
    let_time_pass(page, 10)
    expect(page.locator(".attract .asked")).not_to_have_text(first)
    playing = page.locator(".attract video").get_attribute("src")
    page.locator(".attract").dblclick(position={"x": 600, "y": 400})
    expect(page.locator(".viewer .player")).to_have_attribute("src", playing)
    expect(page.locator(".reply .asked")).to_have_text("What would you like to know?")
    assert_fits(page, ".kiosk button:visible")
    caveat = page.locator(".foot .caveat")
    expect(caveat).to_contain_text("It is not Cosmos")
    assert caveat.evaluate("node => parseFloat(getComputedStyle(node).fontSize)") >= 15

    steps = "".join(f"{number}. Step {number}\n" for number in range(1, 13))
    cut_off = Raw({"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]})
    server.chat([steps, 0.3, "100. The end", cut_off, END_EARLY])
    asked, question = len(server.sent()), page.locator(".choice").nth(1)
    words = question.inner_text()
    question.dblclick()
    expect(page.locator(".reply .note")).to_contain_text("was cut off here")
    assert [question_in(each)[: len(words)] for each in server.sent()[asked:]] == [words]
    for end in (".answer li:last-child", ".note", ".line"):
        expect(page.locator(f".reply {end}")).to_be_in_viewport(ratio=0.9)
    assert page.locator(".answer ol").evaluate(ROOM_FOR_NUMBERS)
    assert not re.search("token |vLLM|prompted", page.locator(".reply .credit").inner_text())

    server.chat([steps, 0.3, Raw({"error": {"message": "assert in worker 3"}})], ["Fine."])
    page.locator(".choice").first.tap()
    expect(page.locator(".reply .error")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".reply .error")).to_have_text(
        "The model is not available right now. Please try again."
    )

    button(page, "Live camera").tap()
    button(page, "Is someone waving?").tap()
    expect(page.locator(".live .latest .said")).to_have_text("Fine.")
    assert_fits(page, ".live button:visible")
    page.set_viewport_size({"width": 1080, "height": 1920})
    assert_fits(page, ".live button:visible", 60)
    button(page, "Ask a video").tap()
    assert_fits(page, ".kiosk button:visible", 60)


def test_a_visitor_is_forgotten_and_nobody_else(open_page, served_kiosk, module_home):
    url, server = served_kiosk
    page = open_kiosk(open_page, url)
    page.locator(".attract").tap()
    button(page, "Imagine").tap()
    expect(page.locator(".reply .lead")).to_contain_text("Touch “Make it now”")
    expect(page.locator(".foot .caveat")).to_contain_text("miniature")
    button(page, "Still").tap()
    expect(page.locator(".viewer .picture")).to_have_attribute("src", re.compile("result.png"))
    [result] = module_home.rglob("result.png")

    second = open_kiosk(open_page, url)
    second.locator(".attract").tap()
    with second.expect_response(lambda got: '"visitor":2' in (got.request.post_data or "")):
        button(second, "I’m done").tap()
    second.close()
    assert page.request.get(page.locator(".viewer .picture").get_attribute("src")).ok

    server.chat(["Yes, the first visitor."])
    button(page, "Live camera").tap()
    button(page, "Is someone waving?").tap()
    expect(page.locator(".live .latest .said")).to_contain_text("first visitor")
    let_time_pass(page, IDLE - 14)
    expect(page.locator(".still-there")).to_be_visible()
    page.touchscreen.tap(100, 150)
    expect(page.locator(".still-there")).to_be_hidden()
    expect(page.locator(".live .webcam")).to_be_visible()

    # The idle time ends while the link is down, and the next visitor asks the same.
    page.context.set_offline(True)
    expect(page.locator(".splash")).to_be_visible()
    let_time_pass(page, IDLE)
    expect(page.locator(".attract")).not_to_have_attribute("hidden", "")
    server.chat([HANG])
    page.context.set_offline(False)
    page.locator(".attract").tap()
    button(page, "Live camera").tap()
    button(page, "Is someone waving?").tap()
    expect(page.locator(".live .state")).to_have_text("Watching")
    expect(page.locator(".live .entries li")).to_have_count(0)
    assert not result.exists()


def test_a_visitor_drives_and_the_next_sees_none_of_it(open_page, served_kiosk, module_home):
    url, server = served_kiosk
    page = open_kiosk(open_page, url)
    page.locator(".attract").tap()
    button(page, "Drive").tap()
    expect(page.locator(".foot .caveat")).to_contain_text("miniature")
    button(page, "Left").tap()
    arrive(page, "Move 1: left")
    button(page, "Go back").tap()
    draw_path(page, (0.3, 0.7), (0.5, 0.68))
    arrive(page, "Two futures")
    expect(page.locator(".drive-warning")).to_contain_text("bent more sharply")
    assert_fits(page, ".kiosk button:visible")
    server.chat([HANG], ['{"reason": "It is.", "safer": "Future A"}'])
    asked = len(server.sent())
    button(page, "Which is safer?").tap()
    wait_until(lambda: len(server.sent()) > asked)
    button(page, "Stop").tap()
    expect(page.locator(".drive-advice")).to_contain_text("Stopped")
    button(page, "Which is safer?").tap()
    arrive(page, "No verdict")
    expect(page.locator(".drive-lead")).to_contain_text("(stand-in) contradicted itself")
    expect(page.locator(".safer, .drive-reason:visible")).to_have_count(0)

    [drive] = module_home.rglob("drive-*")
    button(page, "I’m done").tap()
    expect(page.locator(".drive video, .drive-still[src]")).to_have_count(0)
    page.locator(".attract").tap()
    button(page, "Drive").tap()
    expect(page.locator(".drive-still")).to_be_visible()
    expect(page.locator(".drive-heading")).to_have_text("Where to?")
    assert not drive.exists()
