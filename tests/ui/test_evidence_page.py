import io
import json
import re
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cosmos_demo.media import write_mp4
from tests.support.asking import write_ramp
from tests.support.page import ask, button, exported, upload
from tests.support.scripted_server import HANG, ScriptedServer
from tests.support.serving import question_in, served_by
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
EVENTS = [
    {"start": "00:01.50", "end": "00:02.100", "caption": "<img src=x> lifts"},
    {"start": 40, "end": 41, "caption": "Never"},
]


@pytest.fixture(scope="module")
def server():
    with closing(ScriptedServer(owner="llamacpp")) as server:
        yield server


@pytest.fixture(scope="module")
def url(start_module_app, server):
    return start_module_app(manager=served_by(server.url))


@pytest.fixture
def page(open_page, url, server):
    server.chat(["Fine."])
    return open_page(url, viewport={"width": 1280, "height": 800})


def expect_player_at(page, seconds):
    script = "at => Math.abs(document.querySelector('#ask-media .player').currentTime - at) < 0.01"
    page.wait_for_function(script, arg=seconds)


def test_events_and_times_seek_and_those_outside_are_flagged(page, server, video):
    server.chat([json.dumps(EVENTS)], ["Unsafe. It slips at 3.2 seconds, and falls at 0:59."])
    with page.expect_request("**/queue/join*"):
        upload(page, video)
    # Several updates now reach a busy browser together, and none may be lost.
    page.evaluate("const end = Date.now() + 700; while (Date.now() < end);")
    expect(page.locator(".strip .frame").first).to_be_visible()
    button(page, "Events").click()
    expect(page.locator(".moments .what")).to_have_text(["<img src=x> lifts", "Never"])
    expect(page.locator(".moments .badge:visible")).to_have_count(1)
    expect(page.locator(".timeline .mark")).to_have_count(1)
    expect(page.locator("#ask-media .player")).to_be_visible()
    page.locator(".timeline .mark").click()
    expect_player_at(page, 1.5)
    track, mark = (page.locator(f".timeline .{name}").bounding_box() for name in ("track", "mark"))
    duration = page.locator("#ask-media .player").evaluate("video => video.duration")
    assert (mark["x"] - track["x"]) / track["width"] == pytest.approx(1.5 / duration, abs=0.005)
    head = page.locator(".timeline .playhead")
    wait_until(lambda: abs(head.bounding_box()["x"] - mark["x"]) < 3)
    expect(page.locator(".timeline .tick").nth(1)).to_have_text("0:01.0")
    assert page.locator(".scroller").bounding_box()["height"] > 400
    expect(page.locator(".ask-tab .settings")).to_be_in_viewport(ratio=0.99)

    page.locator("#question textarea").fill("lifting it")
    button(page, "Is it safe?").click()
    expect(page.locator(".verdict.against")).to_have_text("Not safe")
    assert "lifting it" in question_in(server.sent()[-1])
    expect(page.locator(".answer .outside")).to_have_text("0:59")
    page.locator(".answer .seek:visible").click()
    expect_player_at(page, 3.2)

    assert (
        exported(page, "WebVTT")
        == "WEBVTT\n\n00:00:01.500 --> 00:00:02.100\n&lt;img src=x&gt; lifts\n"
    )
    turns = json.loads(exported(page, "JSON"))["turns"]
    assert [(turn["task"], turn["verdict"]) for turn in turns] == [
        ("events", None),
        ("safe", "Not safe"),
    ]
    assert "## Is it safe? · lifting it\n\n**Not safe**" in exported(page, "Markdown")

    server.chat(["Yes, the worker is in danger."], ["[]"])
    page.locator("#question textarea").fill("Is the worker in danger?")
    button(page, "Is it safe?").click()
    expect(page.locator(".turn .plain").nth(2)).to_contain_text("answered")
    expect(page.locator(".verdict").nth(2)).not_to_have_text("Safe")

    button(page, "Events").click()
    expect(page.locator(".turn .found").nth(3)).to_have_text("The model found no events.")
    expect(page.locator(".answer").last).to_be_hidden()
    expect(page.locator(".timeline .heading")).to_have_text("No events")
    expect(page.locator(".timeline .mark")).to_have_count(0)
    button(page, "Show on the timeline").click()
    expect(page.locator(".timeline .mark")).to_have_count(1)

    server.chat(["I cannot [tell"])
    button(page, "Events").click()
    expect(page.locator(".turn .note").last).to_contain_text("shown as written")
    expect(page.locator(".answer").last).to_be_visible()


def red_part(page, selector):
    """Where the red rectangle really is on the screen."""
    page.locator("#ask-media .overlay").evaluate("svg => svg.style.opacity = 0")
    box = page.locator(selector).bounding_box()
    pixels = np.asarray(Image.open(io.BytesIO(page.locator(selector).screenshot())), int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 100)
    left, top = box["x"] + columns.min(), box["y"] + rows.min()
    return [left, top, np.ptp(columns) + 1, np.ptp(rows) + 1]


def drawn(page, shape):
    script = """shape => {
        const box = shape.getBBox(), to = shape.getScreenCTM();
        return [box.x * to.a + to.e, box.y * to.d + to.f, box.width * to.a, box.height * to.d];
    }"""
    return page.locator(f"#ask-media .overlay {shape}").evaluate(script)


def test_boxes_and_paths_land_on_the_thing_in_a_picture_and_in_the_paused_frame(
    page, server, tmp_path
):
    def frame(left):
        pixels = np.full(
            (400, 200, 3), 90, np.uint8
        )  # Upright, so the panel has bars at its sides.
        pixels[40:160, left : left + 50] = (255, 0, 0)
        return pixels

    Image.fromarray(frame(100)).save(tmp_path / "still.png")
    write_mp4(tmp_path / "moving.mp4", ((at / 2, frame(20 * at)) for at in range(8)))
    corners = [{"point_2d": [500, 100], "label": "a"}, {"point_2d": [750, 400], "label": "b"}]
    server.chat(
        ['```json\n[{"bbox_2d": [500, 100, 750, 400], "label": "<b>red"}]\n```'],
        [json.dumps(corners)],
    )
    upload(page, tmp_path / "still.png")
    button(page, "Locate objects").click()
    expect(page.locator("#ask-media .overlay text")).to_have_text("<b>red")
    assert drawn(page, "rect") == pytest.approx(red_part(page, "#ask-media .picture"), abs=2.5)
    button(page, "Events").click()
    expect(page.locator(".turn .error").last).to_contain_text("A picture has no events")

    upload(page, tmp_path / "moving.mp4")
    expect(page.locator("#ask-media .player")).to_be_visible()
    expect(page.locator("#ask-media .overlay")).to_be_hidden()
    page.locator("#ask-media .player").evaluate("video => video.currentTime = 2.9")
    button(page, "Trajectory").click()
    expect(page.locator(".turn .found")).to_contain_text("A path of 2 points")
    expect(page.locator(".scope")).to_have_text("The frame at 0:02.5")
    expect_player_at(page, 2.5)
    page.wait_for_function("!document.querySelector('#ask-media .player').seeking")
    assert drawn(page, "polyline") == pytest.approx(red_part(page, "#ask-media .player"), abs=2.5)
    expect(page.locator("#ask-media .player")).to_have_js_property("controls", False)
    expect(button(page, "Play")).to_be_visible()
    page.locator("#ask-media .player").evaluate("video => video.currentTime = 1")
    expect(page.locator("#ask-media .overlay")).to_be_hidden()
    expect(page.locator("#ask-media .player")).to_have_js_property("controls", True)

    ask(page, "Which is nearer?")
    expect(page.locator(".turn .plain").nth(1)).to_contain_text("answered")
    earlier = json.dumps(server.sent()[-1]["messages"][:-1])
    assert "In the frame at 2.5 seconds" in earlier
    assert "[750, 400]" in earlier
    button(page, "Show").click()
    expect(page.locator("#ask-media .overlay circle")).to_have_count(2)


def test_a_scan_says_what_it_covers_goes_on_after_a_stop_and_never_loses_its_events(
    page, server, tmp_path
):
    found = ['[{"start": 1, "end": 2, "caption": "A flash"}]']
    server.chat(found, ["None."], found, HANG)
    upload(page, write_ramp(tmp_path / "long.mp4", 100))
    row, moments = page.locator(".timeline .scan-row"), page.locator(".moments .when")
    expect(row).to_contain_text("one frame every 1.6 s")
    page.locator("#question textarea").fill("Any flash?")
    expect(row).to_contain_text("0:00.0 to 1:40.0 in 7 parts, to answer “Any flash?”")
    button(page, "Scan").click()
    expect(moments).to_have_text(["0:01.0 to 0:02.0", "0:33.0 to 0:34.0"])
    expect(page.locator(".turn .status")).to_contain_text("0:48.0 of 1:40.0")
    expect(button(page, "Scan")).to_be_disabled()
    button(page, "Stop").click()
    stopped = "The scan was stopped at 0:48.0 of 1:40.0. It had found 2 events."
    expect(page.locator(".turn .note")).to_have_text(stopped)
    assert stopped in exported(page, "Markdown")

    sent = len(server.sent())
    server.chat(["There is nothing relevant."], ["[]"], found, ["[]"], ["Three flashes."])
    button(page, "Continue").click()
    expect(page.locator(".turn .note")).to_have_text("The scan found 3 events.")
    expect(moments.last).to_have_text("1:21.0 to 1:22.0")
    assert len(server.sent()) - sent == 5
    assert question_in(server.sent()[-1]).count("A flash") == 3

    page.locator(".timeline .from").fill("70")
    page.locator(".timeline .to").fill("72")
    server.chat(HANG)
    button(page, "Retry").click()
    expect(page.locator(".scope")).to_have_text(
        ["Scan of 0:00.0 to 1:40.0", "Scan of 1:10.0 to 1:12.0"]
    )
    button(page, "Stop").click()
    expect(page.locator(".turn .note").last).to_have_text("Stopped.")
    expect(moments).to_have_count(3)
    expect(page.locator(".answer").first).to_be_visible()

    expect(page.locator(".strip .frame")).to_have_count(8)
    expect(row).to_have_text(re.compile(r"^\s*Scan goes through 1:10.0 to 1:12.0, "))
    server.chat(["Brighter."])
    ask(page, "And here?")
    expect(page.locator(".answer").last).to_have_text("Brighter.")
    assert server.sent()[-1]["messages"][1]["content"][0]["text"] == "<70.0 seconds>"
    assert "## And here?\n\n1:10.0 to 1:12.0\n\nBrighter." in exported(page, "Markdown")
