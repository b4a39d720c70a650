"""Drive and Restyle, in the Generate tab."""

import json
import re
import threading

import pytest
from PIL import Image
from playwright.sync_api import expect

from cosmos_demo.catalog.generators import EDGE_DENSE, POCKET_DRIVE
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import read_clip
from cosmos_demo.results import Gallery
from cosmos_demo.results.drives import Drives
from cosmos_demo.settings import home
from tests.support.machines import cpu
from tests.support.page import (
    arrive,
    button,
    draw_path,
    field,
    open_generate,
    pick,
    too_small_to_touch,
)
from tests.support.serving import served_by
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 720}
HEADS = {"action_gen": True, "action_dim": 64, "num_embodiment_domains": 32}


def test_a_visitor_drives_compares_two_futures_and_keeps_the_drive_to_themselves(
    open_page, start_app, scripted, steps, tmp_path
):
    server, gate = scripted(), threading.Event()
    manager = served_by(server.url)
    url = start_app(manager=manager, shared=True)
    page = open_generate(open_page(url, viewport=LAPTOP))
    advice, futures = page.locator(".drive-advice"), page.locator(".future-name")
    button(page, "Drive").click()
    expect(page.locator(".driver-card")).to_contain_text(re.compile("Pocket Drive.*not Cosmos"))
    expect(button(page, "Right")).to_be_in_viewport(ratio=1)
    wait_until(lambda: POCKET_DRIVE.key in manager.loaded())

    # One run at a time, which outlasts a reload.
    steps.before = lambda: gate.wait(90)
    button(page, "Left").dblclick()
    expect(page.locator(".drive-progress")).to_contain_text("Reading the prompt")
    page.keyboard.press("ArrowUp")
    expect(advice).to_contain_text("One thing at a time")
    button(page, "Create").click()
    expect(page.locator("#prompt .status")).to_contain_text("In Drive")
    button(page, "Drive").click()
    page.reload()
    expect(page.locator(".drive-lead")).to_have_text("What happens if you turn left?")
    gate.set()
    arrive(page, "Move 1: left")

    gate.clear()
    page.keyboard.press("w")
    with page.expect_response(lambda reply: '"stop":true' in (reply.request.post_data or "")):
        button(page, "Stop").dblclick()
    gate.set()
    expect(advice).to_have_text("Stopped. The drive is as it was.")
    arrive(page, "Move 1: left")

    page.keyboard.press("Backspace")
    arrive(page, "Where to?")
    draw_path(page, (0.5, 0.8), (0.5, 0.7), (0.54, 0.55), (0.6, 0.48))
    arrive(page, "Two futures")
    expect(futures).to_have_text(["A · Left", "B · Your path"])
    [folder] = home().glob("visitors/*")
    [drive] = map(Drives(folder).get, Drives(folder).ids())
    assert [step.turned > 0 for step in drive.steps().values()] == [False, True]

    reason = "It keeps <b>clear</b>."
    server.chat(*([json.dumps({"reason": reason, "safer": f"Future {each}"})] for each in "AB"))
    button(page, "Which is safer?").click()
    arrive(page, "A (left) looks safer")
    futures.first.click()
    expect(futures.first).to_have_attribute("aria-current", "true")
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.locator(".drive-reason")).to_have_text(f"“{reason}”")
    expect(page.locator(".safer .future-name")).to_have_attribute("aria-current", "true")
    for in_sight in (button(page, "Reverse"), page.locator(".not-cosmos")):
        expect(in_sight).to_be_in_viewport(ratio=1)
    assert not too_small_to_touch(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    with page.expect_download() as download:
        button(page, "Download the drive").click()
    assert len(read_clip(download.value.path(), 10).frames) == 17

    # The same move from the same place is played again, and not made again.
    before = steps.count
    button(page, "Go back").click()
    button(page, "Left").click()
    arrive(page, "A (left) looks safer")
    assert steps.count == before

    stranger = open_generate(open_page(url, own_window=True))
    clip = page.locator(".future video").first.get_attribute("src")
    assert (page.request.get(clip).status, stranger.request.get(clip).status) == (200, 403)
    button(stranger, "Drive").click()
    expect(stranger.locator(".drive-still")).to_be_visible()
    expect(stranger.locator(".drive-recent")).to_be_hidden()
    stranger.close()

    (tmp_path / "empty.png").touch()
    page.set_input_files(".drive input[type=file]", tmp_path / "empty.png")
    expect(page.locator(".drive-failure")).to_contain_text("is empty")
    expect(futures).to_have_count(2)
    page.set_input_files(".drive input[type=file]", EXAMPLES / "warehouse.jpg")
    expect(page.locator(".drive-warning")).to_contain_text("knows only its own road")
    page.locator(".drive-recent .tile").click()
    button(page, "Delete the drive").click()
    button(page, "Delete all its moves?").click()
    arrive(page, "Where to?")
    assert not drive.folder.exists()


def test_a_model_with_no_action_heads_offers_edge_and_restyles_a_clip(
    open_page, start_app, scripted, generator, hub, tmp_path
):
    hub.publish(EDGE_DENSE.id, generator(kind="edge", **HEADS))
    manager = served_by(scripted().url, detect=lambda: cpu(64, bf16=True))
    url = start_app(manager=manager, generator=str(generator()), guardrail=False)
    page, gallery = open_generate(open_page(url, viewport=LAPTOP)), Gallery(home() / "gallery")
    button(page, "Drive").click()
    expect(page.locator(".drive-warning")).to_contain_text("tiny-generator has no action heads")
    Image.new("RGB", (48, 32), "teal").save(tmp_path / "road.png")
    page.set_input_files(".drive input[type=file]", tmp_path / "road.png")
    page.wait_for_function("document.querySelector('.drive-still').naturalWidth === 48")
    button(page, "Drive with Cosmos3-Edge").click()
    expect(page.locator(".drive-warning")).to_be_hidden()
    button(page, "Reverse").click()
    arrive(page, "Move 1: reverse")
    expect(page.locator(".drive-line")).to_contain_text("Made by Cosmos3-Edge")

    # A move is a result like any that a program puts in the gallery.
    [move] = gallery.folder.glob("drive-*/2*")
    move.rename(gallery.folder / move.name)
    button(page, "Create").click()
    page.reload()
    page.locator("#gallery .tile").click()
    page.wait_for_function("document.querySelector('.companions .plot img')?.naturalWidth")
    expect(button(page, "Use these settings")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Actions (JSON)").click()
    assert download.value.suggested_filename.endswith(".actions.json")
    assert [row[2] < 0 for row in json.loads(download.value.path().read_text())] == [True] * 60

    page.locator("#mode").get_by_text("Restyle").click()
    field(page, "Prompt").fill("At night")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .error")).to_contain_text("no clip to restyle")
    button(page, "In rain").click()
    pick(page, "What to keep of the clip", "Its edges and its colours")
    pick(page, "Edge threshold", "Low")
    for name, value in {"Size": "32x32", "Steps": "1", "Frames a second": "4"}.items():
        field(page, name).fill(value)
    summary = page.locator(".settings-summary")
    expect(summary).to_have_text(re.compile(r"32×32 · [\d.]+ s long · 1 step"))
    promised = summary.inner_text()
    button(page, "Generate").click()
    captions = page.locator(".companions figcaption")
    expect(captions).to_have_text(["Source", "Control: edges", "Control: blur"])
    recipe = gallery.get(gallery.ids()[0]).record.recipe
    assert (recipe.controls, recipe.edge_threshold) == (("edge", "blur"), "low")
    assert f"{recipe.frames / recipe.fps:.1f} s long" in promised
    players = page.locator(".result-panel video")
    page.wait_for_function("document.querySelector('.result-panel .player').readyState")
    players.first.evaluate("player => { player.currentTime = 1.5; }")
    for player in players.all():
        expect(player).to_have_js_property("currentTime", 1.5)
    for action, is_paused in (("play", False), ("pause", True)):
        players.first.evaluate(f"player => player.{action}()")
        expect(players.last).to_have_js_property("paused", is_paused)

    pick(page, "What to keep of the clip", "It is a depth map: keep its distances")
    button(page, "Generate").click()
    expect(captions).to_have_text(["Control: depth"])
    page.locator("#gallery .tile").nth(1).click()
    expect(captions).to_have_count(3)
    button(page, "Reproduce").click()
    expect(page.locator("#gallery .tile")).to_have_count(4)
    expect(field(page, "Edge threshold")).to_have_value("low")
    expect(page.locator("#generate-media .name")).to_have_text("The clip that it restyled")
    again, _, first, _ = map(gallery.get, gallery.ids())
    assert again.poster.read_bytes() == first.poster.read_bytes()
