import io
import json
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cosmos_demo.media import write_mp4
from tests.support.asking import write_ramp
from tests.support.page import ask, button, choose, upload
from tests.support.scripted_server import HANG, ScriptedServer
from tests.support.serving import question_in, served_by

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
    return open_page(url)


def expect_player_at(page, seconds):
    script = "at => Math.abs(document.querySelector('#ask-media .player').currentTime - at) < 0.01"
    page.wait_for_function(script, arg=seconds)


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_text()


def test_events_and_times_seek_and_those_outside_are_flagged(page, server, video):
    server.chat([json.dumps(EVENTS)], ["No. It slips at 3.2 seconds, and falls at 0:59."])
    upload(page, video)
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

    page.locator("#question textarea").fill("lifting it")
    button(page, "Is it safe?").click()
    expect(page.locator(".verdict.against")).to_have_text("Not safe")
    assert question_in(server.sent()[-1]).startswith("Is this safe: lifting it?")
    expect(page.locator(".answer .outside")).to_have_text("0:59")
    page.locator(".answer .seek:visible").click()
    expect_player_at(page, 3.2)

    assert (
        downloaded(page, "WebVTT")
        == "WEBVTT\n\n00:00:01.500 --> 00:00:02.100\n&lt;img src=x&gt; lifts\n"
    )
    turns = json.loads(downloaded(page, "JSON"))["turns"]
    assert [(turn["task"], turn["verdict"]) for turn in turns] == [
        ("events", None),
        ("safe", "Not safe"),
    ]
    assert "## Is it safe? · lifting it" in downloaded(page, "Markdown")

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
    expect(page.locator(".turn .found")).to_contain_text("A path of 2 points at 0:02.5")
    expect_player_at(page, 2.5)
    page.wait_for_function("!document.querySelector('#ask-media .player').seeking")
    assert drawn(page, "polyline") == pytest.approx(red_part(page, "#ask-media .player"), abs=2.5)
    page.locator("#ask-media .player").evaluate("video => video.currentTime = 1")
    expect(page.locator("#ask-media .overlay")).to_be_hidden()
    button(page, "Show").click()
    expect(page.locator("#ask-media .overlay circle")).to_have_count(2)


def test_a_long_clip_offers_a_scan_that_can_be_stopped_and_a_range_keeps_its_times(
    page, server, tmp_path
):
    found = ['[{"start": 1, "end": 2, "caption": "A flash"}]']
    server.chat(found, found, HANG, ["Brighter."])
    upload(page, write_ramp(tmp_path / "long.mp4", 100))
    expect(page.locator(".timeline .offer")).to_contain_text("one frame every 1.6 s")
    button(page, "Scan it all").click()
    expect(page.locator(".moments .when")).to_have_text(["1.0 s – 2.0 s", "17.0 s – 18.0 s"])
    expect(page.locator(".turn .status")).to_contain_text("0:32.0 of 1:40.0")
    button(page, "Stop").click()
    expect(page.locator(".turn .note")).to_contain_text("found 2 events up to 0:32.0")
    expect(page.locator(".moments li")).to_have_count(2)

    page.locator(".timeline .from").fill("70")
    page.locator(".timeline .to").fill("72")
    expect(page.locator(".strip .frame")).to_have_count(8)
    expect(page.locator(".timeline .offer")).to_be_hidden()
    ask(page, "And here?")
    expect(page.locator(".answer").last).to_have_text("Brighter.")
    assert server.sent()[-1]["messages"][1]["content"][0]["text"] == "<70.0 seconds>"


def test_the_tabs_pass_work_to_each_other(page, server):
    whole = {
        "subjects": [{"description": "A red ball"}],
        "background_setting": "Night",
        "temporal_caption": "It bounces",
    }
    server.chat(["Sorry."], [f"Here:\n```json\n{json.dumps(whole)}\n```"])
    page.get_by_role("tab", name="Generate").click()
    button(page, "Bounce").click()
    prompt = page.locator("#prompt textarea")
    expect(prompt).to_have_value("A red ball bounces.")
    button(page, "Expand my prompt").click()
    expect(page.locator(".result-panel .error")).to_contain_text("yours is kept")
    expect(prompt).to_have_value("A red ball bounces.")
    button(page, "Expand my prompt").click()
    expect(prompt).to_have_value(json.dumps(whole, indent=1))
    button(page, "Back to my words").click()
    expect(prompt).to_have_value("A red ball bounces.")

    server.chat(
        ["Who knows."],
        ["<b>Stiff</b>\nPhysics: 2\nPrompt: 3"],
        ["Physics: 5\nPrompt: 4"],
        ["A ball falls."],
    )
    page.get_by_label("Seed").fill("10")
    choose(page, "Takes", "Best of 3")
    button(page, "Generate").click()
    expect(page.locator(".ranking .seed")).to_have_text(["Seed 12", "Seed 11", "Seed 10"])
    expect(page.locator(".ranking .scores").last).to_have_text("Unscored")
    expect(page.locator(".result-panel .recipe")).to_contain_text("seed 12")
    page.locator(".ranking summary").nth(1).click()
    expect(page.locator(".critique:visible")).to_contain_text("<b>Stiff</b>")

    button(page, "Ask about this").click()
    expect(page.locator("#ask-media .name")).to_have_text("Generated, seed 12")
    expect(page.locator("#ask-media .player")).to_be_visible()
    button(page, "Imagine what happens next").click()
    expect(prompt).to_have_value("A ball falls.")
    expect(page.locator("#generate-media .player")).to_be_visible()
    choose(page, "Takes", "One")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .said")).to_have_text("A ball falls.")
    expect(page.locator(".ranking")).to_be_hidden()


def test_no_update_is_lost_when_several_reach_a_busy_browser_together(page, video):
    upload(page, video)
    expect(page.locator("#ask-media .player")).to_be_visible()
    with page.expect_request("**/queue/data*"):
        button(page, "Imagine what happens next").click()
    page.evaluate("const end = Date.now() + 1500; while (Date.now() < end);")
    expect(page.locator("#prompt textarea")).to_have_value("Fine.")
    expect(page.locator("#generate-media .player")).to_be_visible(timeout=10_000)


def test_a_keyboard_keeps_its_place_as_ask_turns_into_stop_and_back(page, server, video):
    server.chat(["So far", HANG])
    upload(page, video)
    page.locator("#question textarea").fill("Safe?")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".turn .answer")).to_have_text("So far")
    expect(button(page, "Stop")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".turn .note")).to_have_text("Stopped.")
    expect(button(page, "Ask")).to_be_focused()
