import re
import threading

import pytest
from playwright.sync_api import expect

from cosmos_demo.ui.live import QUESTIONS
from tests.support.asking import write_ramp
from tests.support.page import button
from tests.support.scripted_server import HANG, Reply
from tests.support.serving import question_in, served_by
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_the_webcam_and_the_owners_source_are_watched(open_page, start_app, scripted, tmp_path):
    server, clip = scripted(), write_ramp(tmp_path / "loop.mp4", 1)
    server.chat([0.2, "**Yes**,\n<b>someone</b>."])
    page = open_page(start_app(manager=served_by(server.url), camera=str(clip), shared=True))
    page.get_by_role("tab", name="Live").click()
    page.locator(".live .source").select_option("browser")
    button(page, "Start watching").click()
    expect(page.locator(".screen.yes .latest .said")).to_have_text("Yes, <b>someone</b>.")
    expect(page.locator(".latest .age")).to_have_text(re.compile("just now|s ago"))
    assert page.locator(".webcam").evaluate("video => video.videoWidth") > 0
    assert server.sent()[0]["chat_template_kwargs"] == {"enable_thinking": False}

    # An answer is never shown beside another question, and an empty box does not disable Stop.
    page.locator(".live .question").fill("")
    expect(page.locator(".live .screen.yes, .live .latest:visible")).to_have_count(0)
    expect(page.locator(".live .answered")).to_contain_text(QUESTIONS[0])
    button(page, "Stop").dblclick()
    expect(button(page, "Start watching")).to_be_visible()

    # The same question again does not bring back the Yes from before.
    server.chat([HANG])
    button(page, QUESTIONS[0]).click()
    expect(page.locator(".live .state")).to_have_text("Watching")
    expect(page.locator(".live .screen.yes, .live .entries li")).to_have_count(0)

    server.chat(Reply(500, {"error": "assert in worker 3"}))
    button(page, QUESTIONS[1]).click()
    expect(page.locator(".live .state")).to_have_text("Trying again soon")

    server.chat([0.1, "No."])
    page.locator(".live .source").select_option("owner")
    page.locator(".live .question").fill("Is it dark?")
    page.keyboard.press("Enter")
    expect(page.locator(".live .screen:not(.yes) .latest .said")).to_have_text("No.")
    expect(page.locator(".entries li img")).to_have_count(8)
    assert question_in(server.sent()[-1]).startswith("Is it dark?")
    assert page.locator(".server-picture").evaluate("image => image.naturalWidth") == 48
    assert page.locator(".webcam").evaluate("video => video.srcObject") is None

    page.set_viewport_size({"width": 390, "height": 720})
    controls = page.locator(".live :is(button, select, .question, .thinking, summary):visible")
    assert min(each.bounding_box()["height"] for each in controls.all()) >= 44
    page.locator(".live .screen").scroll_into_view_if_needed()
    expect(button(page, "Stop")).to_be_in_viewport(ratio=1)

    clip.rename(tmp_path / "away")
    expect(page.locator(".live .state")).to_contain_text("Reconnecting")
    expect(page.locator(".live .latest")).to_be_hidden()
    server.chat([HANG])
    (tmp_path / "away").rename(clip)
    expect(page.locator(".live .state")).to_have_text("Watching")
    expect(page.locator(".live .latest")).to_be_hidden()

    page.get_by_role("tab", name="Ask").click()
    wait_until(
        lambda: (
            page.wait_for_timeout(50)
            or not {"live", "camera"} & {t.name for t in threading.enumerate()}
        ),
        8,
    )
    page.reload()
    page.get_by_role("tab", name="Live").click()
    expect(page.locator(".live .question")).to_have_value("Is it dark?")
