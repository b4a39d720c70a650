import re

import pytest
from playwright.sync_api import expect

from cosmos_demo.results import Gallery
from cosmos_demo.settings import home
from tests.support.page import button, choose, upload

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def start(start_app, reasoner):
    return lambda **settings: start_app(reasoner(), **settings)


@pytest.fixture
def open_tab(open_page):
    def open_at(url, **options):
        page = open_page(url, **options)
        page.get_by_role("tab", name="Generate").click()
        expect(page.locator("#ideas .tile").first).to_be_visible()
        return page

    return open_at


def generate(page, prompt=None, count=1):
    if prompt:
        page.locator("#prompt textarea").fill(prompt)
    button(page, "Generate").click()
    expect(page.locator("#gallery .tile")).to_have_count(count)


def stored():
    gallery = Gallery(home() / "gallery")
    return [gallery.get(name) for name in gallery.ids()]


def test_an_example_plays_and_after_a_restart_one_click_reproduces_it(open_tab, start):
    page = open_tab(start())
    expect(page.locator(".generate-tab .model-card")).to_contain_text(
        re.compile("miniature.*not Cosmos")
    )
    expect(page.locator(".words")).to_contain_text("red, green, blue")
    expect(page.locator("#generate-media")).to_be_hidden()
    page.locator("#mode").get_by_text("Image").click()
    expect(page.locator("#length")).to_be_hidden()
    button(page, "Animate").click()
    expect(page.locator("#generate-media .picture")).to_be_visible()
    page.locator("#prompt textarea").fill("A <b>yellow</b> ball falls.")
    choose(page, "Length", "2.1 s")
    page.get_by_role("textbox", name="Seed").fill("12")
    page.get_by_text("Model and settings").filter(visible=True).click()
    page.get_by_role("textbox", name="Steps").fill("5")
    expect(page.locator(".settings-summary")).to_have_text("33 frames · 5 steps")
    generate(page)
    page.wait_for_function("document.querySelector('.result-panel .player').duration > 2")
    expect(page.locator(".result-panel .line")).to_contain_text("Pocket (miniature) · fake-quant")

    page = open_tab(start())
    page.locator("#gallery .tile").click()
    expect(page.locator(".said")).to_have_text("A <b>yellow</b> ball falls.")
    button(page, "Reproduce").click()
    expect(page.locator("#gallery .tile")).to_have_count(2)
    expect(page.get_by_role("textbox", name="Seed")).to_have_value("12")
    expect(page.locator("#generate-media .picture")).to_be_visible()
    generate(page, count=3)  # From the restored form.
    assert len({entry.record.recipe for entry in stored()}) == 1
    assert len({entry.poster.read_bytes() for entry in stored()}) == 1

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == stored()[0].file.read_bytes()
    button(page, "Delete").dblclick()
    assert len(stored()) == 3
    button(page, "Delete for good?").click()
    expect(page.locator("#gallery .tile")).to_have_count(2)


def test_progress_and_a_preview_show_and_stop_ends_the_computation(open_tab, start, steps):
    page = open_tab(start(), viewport={"width": 390, "height": 844}, color_scheme="dark")
    steps.slow_down(0.1)
    page.get_by_text("Quality", exact=True).click()
    page.locator("#prompt textarea").fill("A red ball bounces.")
    # Both clicks land before the button has turned into Stop.
    button(page, "Generate").evaluate("go => { go.click(); setTimeout(() => go.click()); }")
    button(page, "Stop").wait_for()
    expect(page.locator(".result-panel .status")).to_contain_text(
        re.compile(r"of 20, [\d.]+ s left")
    )
    expect(page.locator(".result-panel .preview")).to_be_in_viewport()
    button(page, "Stop").click()
    expect(page.locator(".result-panel .note")).to_contain_text("Stopped")
    at_stop = steps.count
    steps.wait_until_still()
    assert (steps.count, stored()) == (at_stop, [])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_form_follows_the_model_and_explains_the_impossible(
    open_tab, start, generator, tmp_path
):
    page = open_tab(start(generator=str(generator(sound=True)), guardrail=False))
    expect(page.locator(".unguarded")).to_contain_text("The guardrail is off")
    choose(page, "Aspect ratio", "9:16")
    expect(page.locator(".settings-summary")).to_have_text("192×320 · 49 frames · 20 steps")
    choose(page, "Length", "1.0 s")
    page.get_by_text("Model and settings").filter(visible=True).click()
    size = page.get_by_role("combobox", name="Size")
    size.fill("40x32")
    size.press("Enter")
    expect(page.locator(".settings-summary")).to_contain_text("multiples of 16")
    size.fill("32x32")
    size.press("Enter")
    page.get_by_role("textbox", name="Steps").fill("two")
    page.locator("#prompt textarea").fill("A kite.")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .error")).to_contain_text("Steps cannot be 'two'")
    page.get_by_role("textbox", name="Steps").fill("1")
    for menu in ("Model", "Aspect ratio"):  # Passing through a menu changes nothing.
        page.get_by_role("combobox", name=menu, exact=True).filter(visible=True).focus()
        page.keyboard.press("Tab")
    page.get_by_role("textbox", name="Negative prompt").fill("none")
    page.get_by_label("With sound").check()
    generate(page)
    expect(page.get_by_role("option")).to_have_count(0)
    expect(page.locator(".result-panel .recipe")).to_contain_text(
        re.compile("32×32.*1 step.*sound.*off")
    )
    page.locator(".result-panel .player").evaluate("player => player.play()")
    page.wait_for_function(
        "document.querySelector('.result-panel .player').webkitAudioDecodedByteCount"
    )

    choose(page, "Model", "Pocket (miniature)")
    expect(page.locator(".settings-summary")).to_have_text("128×128 · 17 frames · 8 steps")
    expect(page.get_by_label("With sound")).to_be_hidden()
    expect(page.locator(".unguarded")).to_have_count(0)
    page.get_by_text("From a picture or clip").click()
    button(page, "Generate").click()
    expect(page.locator(".result-panel .error")).to_contain_text("nothing to start from")
    (tmp_path / "empty.png").touch()
    upload(page, tmp_path / "empty.png", "generate-media")
    expect(page.locator("#generate-media .error")).to_contain_text("is empty")


def test_on_a_shared_app_a_visitor_sees_only_their_own_results(open_tab, start):
    url = start(shared=True)
    first = open_tab(url)
    first.get_by_text("Image", exact=True).click()
    generate(first, "A red ball.")
    second = open_tab(url, own_window=True)
    generate(second, "A blue square.")
    expect(second.locator("#gallery .title")).to_have_text(["A blue square."])

    returning = open_tab(start(shared=True))
    expect(returning.locator("#gallery .title")).to_have_text(["A red ball."])
    assert stored() == []
