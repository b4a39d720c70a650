"""The Generate tab in a browser. Most tests share one app, with Pocket and a scripted reasoner."""

import json
import re
import shutil
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_NVFP4
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.results import Gallery
from cosmos_demo.settings import home
from tests.support.machines import cpu, laptop
from tests.support.page import button, field, open_generate, pick, too_small_to_touch, upload
from tests.support.scripted_server import HANG, Reply, ScriptedServer
from tests.support.serving import served_by
from tests.support.tiny_guards import build_classifier

pytestmark = [pytest.mark.browser, pytest.mark.slow]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 720}
OFFLINE = ("ERR_INTERNET_DISCONNECTED", "ERR_NETWORK_CHANGED")


@pytest.fixture(scope="module")
def server():
    server = ScriptedServer()
    yield server
    server.close()


@pytest.fixture(scope="module")
def url(start_module_app, server):
    return start_module_app(manager=served_by(server.url))


@pytest.fixture
def gallery(module_home):
    shutil.rmtree(module_home / "gallery", ignore_errors=True)
    return Gallery(module_home / "gallery")


@pytest.fixture
def open_tab(open_page, url, gallery):
    return lambda **options: open_generate(open_page(url, **{"viewport": LAPTOP} | options))


@pytest.fixture
def hold(steps):
    """Runs wait part of the way through, after their first preview, until this is set."""
    gate = threading.Event()
    steps.before = lambda: steps.count > 30 and gate.wait(90)
    yield gate
    gate.set()


def stored(gallery):
    return [gallery.get(name) for name in gallery.ids()]


def generate(page, count):
    """`count` is the number of results afterwards."""
    button(page, "Generate").click()
    expect(page.locator("#gallery .tile")).to_have_count(count)
    expect(button(page, "Generate")).to_be_visible()


def settings(page, **fields):
    if not field(page, "Steps").is_visible():
        page.locator(".more-settings summary").click()
    for label, value in fields.items():
        field(page, label.replace("_", " ")).fill(value)


def test_an_example_plays_and_its_result_can_be_reproduced_saved_and_deleted(open_tab, gallery):
    page = open_tab()
    summary = page.locator(".settings-summary")
    expect(page.locator(".banner")).to_contain_text(re.compile("miniature.*not Cosmos"))
    assert page.locator(".banner").bounding_box()["height"] < 50
    expect(page.locator(".words")).to_contain_text("red, green, blue")
    expect(page.locator("#generate-media")).to_be_hidden()
    page.locator("#mode").get_by_text("Image").click()
    expect(page.locator("#length")).to_be_hidden()
    button(page, "Animate").click()
    expect(page.locator("#generate-media .picture")).to_be_visible()
    for above_the_fold in (page.locator("#ideas"), button(page, "Generate")):
        expect(above_the_fold).to_be_in_viewport(ratio=1)

    field(page, "Prompt").fill("A <b>yellow</b> ball falls.")
    pick(page, "Length", "2.1 s")
    settings(page, Seed="12", Steps="2", Frames_a_second="8", Guidance="0")
    expect(field(page, "Length").locator(":checked")).to_have_text("4.1 s")
    button(page, "Generate").click()
    for place in (summary, page.locator(".result-panel .error")):
        expect(place).to_contain_text("guidance cannot be 0")
    settings(page, Guidance="2")
    expect(summary).to_have_text("4.1 s long · 2 steps")
    expect(page.locator(".result-panel .error")).to_be_hidden()
    expect(page.locator(".caution")).to_be_hidden()
    generate(page, 1)
    page.wait_for_function("document.querySelector('.result-panel .player').duration > 4")
    expect(page.locator(".said")).to_have_text("A <b>yellow</b> ball falls.")
    expect(page.locator(".maker")).to_contain_text("Made by Pocket (miniature) in")
    assert "NVFP4" not in page.locator(".generate-tab").inner_text().replace(NANO_NVFP4.name, "")
    page.locator(".result-panel .line summary").click()
    expect(page.locator(".result-panel .engine")).to_contain_text("fake-quant NVFP4")

    button(page, "Still").click()
    settings(page, Seed="", Frames_a_second="")
    button(page, "Reproduce").click()
    expect(page.locator("#gallery .tile")).to_have_count(2)
    expect(field(page, "Seed")).to_have_value("12")
    expect(page.locator("#generate-media .name")).to_have_text("Where it started from")
    generate(page, 3)  # From the restored form.
    assert len({entry.record.recipe for entry in stored(gallery)}) == 1
    assert len({entry.poster.read_bytes() for entry in stored(gallery)}) == 1

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "a-b-yellow-b-ball-falls-pocket-seed-12.mp4"
    assert download.value.path().read_bytes() == stored(gallery)[0].file.read_bytes()
    button(page, "Delete").dblclick()
    assert len(gallery.ids()) == 3
    button(page, "Delete for good?").click()
    expect(page.locator("#gallery .tile")).to_have_count(2)

    upload(page, EXAMPLES / "warehouse.jpg", "generate-media")
    expect(page.locator(".caution")).to_contain_text("will turn this one into coloured shapes")
    button(page, "Expand my prompt").click()
    expect(page.locator("#prompt .advice")).to_contain_text("would make its results worse")


def test_a_run_and_its_form_outlive_a_reload_back_and_a_lost_connection(open_tab, gallery, hold):
    page = open_tab(own_window=True, expected=OFFLINE)
    status = page.locator(".result-panel .status")
    button(page, "Animate").click()
    field(page, "Seed").fill("7")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .preview")).to_be_visible()
    field(page, "Prompt").fill("My next idea")

    def is_as_it_was():
        expect(status).to_contain_text(re.compile(r"of 8"))
        expect(page.locator(".result-panel .preview")).to_be_visible()
        expect(button(page, "Stop")).to_be_visible()
        expect(field(page, "Prompt")).to_have_value("My next idea")
        expect(field(page, "Seed")).to_have_value("7")
        expect(page.locator("#generate-media .picture")).to_be_visible()

    page.reload()
    is_as_it_was()
    page.goto(f"{page.url}healthz")
    page.go_back()
    is_as_it_was()
    page.context.set_offline(True)
    expect(status).to_contain_text("Reconnecting")
    hold.set()
    page.context.set_offline(False)
    expect(page.locator(".said")).to_have_text("A yellow ball falls.")
    assert [entry.record.recipe.seed for entry in stored(gallery)] == [7]


def test_on_a_phone_no_double_click_starts_or_stops_a_run(open_tab, gallery, hold, steps):
    page = open_tab(viewport=PHONE, color_scheme="dark")
    button(page, "Generate").click()
    expect(page.locator("#prompt .advice")).to_contain_text("Describe what you would like")
    button(page, "Bounce").click()
    expect(button(page, "Generate")).to_be_in_viewport(ratio=1)
    button(page, "Generate").dblclick()
    expect(page.locator(".result-panel .preview")).to_be_in_viewport(ratio=1)
    expect(page.locator(".result-panel .status")).to_contain_text(re.compile(r"of 8, .+ left"))
    expect(button(page, "Stop")).to_be_in_viewport(ratio=1)
    field(page, "Prompt").press("Control+Enter")
    expect(page.locator("#prompt .advice")).to_contain_text("One thing at a time")

    with page.expect_response(lambda reply: '"stop":true' in (reply.request.post_data or "")):
        button(page, "Stop").dblclick()
    hold.set()
    expect(page.locator(".result-panel .note")).to_have_text("Stopped. Nothing was saved.")
    at_stop = steps.count
    expect(button(page, "Generate")).to_be_enabled()
    assert (steps.count, gallery.ids()) == (at_stop, [])
    expect(field(page, "Prompt")).to_have_value("A red ball bounces.")

    page.locator("#mode").get_by_text("Image").click()
    settings(page, Steps="1")
    generate(page, 1)
    assert not too_small_to_touch(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    field(page, "Prompt").fill("A blue square.")
    generate(page, 2)
    page.locator("#gallery .tile").last.evaluate("tile => tile.scrollIntoView()")
    page.locator("#gallery .tile").last.click()
    expect(page.locator(".said")).to_have_text("A red ball bounces.")
    expect(page.locator(".result-panel .picture")).to_be_in_viewport(ratio=0.99)


def test_takes_are_ranked_only_as_far_as_they_were_scored_and_keep_their_scores(open_tab, server):
    page = open_tab()
    sentence = page.locator(".ranking .sentence")
    server.chat(
        ["Physics: 5"], ["<b>Stiff</b>\nPhysics: 1\nPrompt: 1"], ["Physics: 4.5\nPrompt: 4.5"]
    )
    button(page, "Still").click()
    settings(page, Seed="10", Steps="1")
    pick(page, "Takes", "Best of 3")
    generate(page, 3)

    def is_ranked():
        expect(page.locator(".ranking .seed")).to_have_text(["Seed 12", "Seed 11", "Seed 10"])
        expect(page.locator(".ranking .place")).to_have_text(["1", "2", "–"])
        expect(page.locator(".ranking .scores").first).to_contain_text("Physics 4.5/5")
        expect(sentence).to_contain_text("Best first, in the opinion of Cosmos-Reason2-2B")

    is_ranked()
    expect(page.locator(".result-panel .recipe")).to_contain_text("seed 12")
    server.chat(Reply(400, {"message": "No."}))
    pick(page, "Takes", "Best of 2")
    generate(page, 5)
    expect(sentence).to_have_text("Not ranked: Cosmos-Reason2-2B scored none of them.")
    expect(page.locator(".ranking .place")).to_have_text(["–", "–"])
    page.locator("#gallery .tile").last.click()
    is_ranked()
    page.locator(".ranking summary").nth(1).click()
    expect(page.locator(".critique:visible")).to_contain_text("<b>Stiff</b>")


def test_imagine_waits_for_a_run_and_never_loses_the_users_words(open_tab, server, hold):
    page = open_tab()
    prompt, hint = field(page, "Prompt"), page.locator("#prompt .advice")

    def imagine(*reply):
        server.chat(reply)
        page.get_by_role("tab", name="Ask").click()
        button(page, "Imagine what happens next").click()

    prompt.fill("A red ball falls.")
    settings(page, Steps="1", Seed="3")
    generate(page, 1)
    button(page, "Ask about this").click()
    expect(page.locator("#ask-media .name")).to_have_text("Generated, seed 3")
    open_generate(page)
    settings(page, Steps="8")
    button(page, "Generate").click()
    expect(page.locator(".result-panel .preview")).to_be_visible()
    page.locator("#gallery .tile").click()
    expect(page.locator(".result-panel .player")).to_be_visible()
    imagine("First guess.")
    # Updates that reach a busy browser together must all count.
    page.evaluate("const end = Date.now() + 1000; while (Date.now() < end);")
    expect(hint).to_contain_text("When this run ends")
    expect(page.locator("#generate-media .player")).to_be_visible()
    expect(prompt).to_have_value("A red ball falls.")
    hold.set()
    expect(prompt).to_have_value("First guess.")
    expect(hint).to_contain_text("then press Generate")
    expect(page.locator("#gallery .tile")).to_have_count(2)

    imagine("Second guess.")
    expect(prompt).to_have_value("Second guess.")
    button(page, "Back to my words").click()
    expect(prompt).to_have_value("A red ball falls.")
    button(page, "Slide").click()
    expect(button(page, "Back to my words")).to_be_visible()
    prompt.fill("Something new")
    expect(button(page, "Back to my words")).to_have_count(0)
    imagine("Half a", HANG)
    expect(prompt).not_to_be_editable()
    button(page, "Stop").click()
    expect(hint).to_contain_text("Describe what should happen next")
    expect(prompt).to_have_value("Something new")


def test_cosmos_expands_prompts_explains_the_impossible_and_compares_bf16_with_nvfp4(
    open_page, start_app, server, generator, hub, steps, tmp_path
):
    hub.publish(NANO_NVFP4.id, generator(packed=True, sound=True))
    manager = served_by(server.url, detect=lambda: cpu(64, bf16=True))
    url = start_app(manager=manager, generator=str(generator(sound=True)), guardrail=False)
    page = open_generate(open_page(url))
    summary, prompt = page.locator(".settings-summary"), field(page, "Prompt")
    expect(page.locator(".unguarded")).to_be_visible()
    pick(page, "Aspect ratio", "9:16")
    expect(summary).to_have_text("192×320 · 2.0 s long · 20 steps")
    pick(page, "Length", "1.0 s")
    settings(page, Size="40x32")
    expect(summary).to_contain_text("multiples of 16")
    settings(page, Size="32x32", Steps="two", Negative_prompt="none", Prompt="A kite.")
    expect(summary).to_contain_text("Steps cannot be 'two'")
    settings(page, Steps="1")

    whole = {
        "subjects": [{"description": "A kite"}],
        "background_setting": "Night",
        "temporal_caption": "It flies",
    }
    server.chat(["Sorry."], [f"Here:\n```json\n{json.dumps(whole)}\n```"])
    button(page, "Expand my prompt").click()
    expect(page.locator("#prompt .error")).to_contain_text("yours is kept")
    expect(prompt).to_have_value("A kite.")
    button(page, "Expand my prompt").click()
    expect(prompt).to_have_value(json.dumps(whole, indent=1))
    button(page, "Back to my words").click()

    field(page, "With sound").check()
    pick(page, "Compare with", NANO_NVFP4.name)
    gate = threading.Event()
    steps.before = lambda: gate.wait(90)
    button(page, "Generate").click()
    button(page, "Expand my prompt").click()
    expect(page.locator("#prompt .advice")).to_contain_text("One thing at a time")
    expect(prompt).to_have_value("A kite.")
    gate.set()
    rows = page.locator(".comparison tbody tr")
    expect(rows).to_have_text(
        [
            re.compile(r"[\d.]+ sTime[\d.]+ s"),
            re.compile(r"\d+ [kM]BModel’s memory\d+ [kM]B"),
            "16-bit (BF16)Weights4-bit (NVFP4)",
        ]
    )
    expect(page.locator(".result-panel .player")).to_have_count(2)
    packed, dense = (entry.record for entry in stored(Gallery(home() / "gallery")))
    assert packed.recipe == dense.recipe
    assert packed.recipe.negative_prompt == ""
    button(page.locator(".comparison"), NANO_NVFP4.name).click()
    expect(page.locator(".maker")).to_contain_text(NANO_NVFP4.name)
    expect(page.locator(".result-panel .recipe")).to_contain_text(
        re.compile("32×32.*1 step.*sound.*off")
    )
    page.locator(".result-panel .player").first.evaluate("player => player.play()")
    page.wait_for_function(
        "document.querySelector('.result-panel .player').webkitAudioDecodedByteCount"
    )

    pick(page, "Compare with", "No other model")
    pick(page, "Model", "Pocket (miniature)")
    expect(summary).to_have_text("128×128 · 1.1 s long · 8 steps")
    expect(field(page, "With sound")).to_be_hidden()
    expect(page.locator(".unguarded")).to_be_hidden()
    page.get_by_text("From a picture or clip").click()
    button(page, "Generate").click()
    expect(page.locator(".result-panel .error")).to_contain_text("nothing to start from")
    (tmp_path / "empty.png").touch()
    upload(page, tmp_path / "empty.png", "generate-media")
    expect(page.locator("#generate-media .error")).to_contain_text("is empty")


def test_on_a_cpu_a_failed_download_leads_back_to_pocket_and_a_good_one_to_a_picture(
    open_page, start_app, reasoner, hub, generator, tmp_path
):
    machine = replace(cpu(32), cpu_speed=laptop().cpu_speed)
    url = start_app(reasoner(), Manager(detect=lambda: machine))
    page, hub.status = open_generate(open_page(url, viewport=LAPTOP)), 503
    offer, prompt = page.locator("#generate-offer"), field(page, "Prompt")
    expect(offer).to_contain_text("about 3 min, after a download of about 9.6 GB.")
    assert page.locator(".banner").bounding_box()["height"] < 50
    button(page, "Make a Cosmos picture").click()
    expect(page.locator(".result-panel .error")).to_contain_text("Hub is busy or down")
    button(page, "Use Pocket").click()
    expect(prompt).to_have_value("A blue square.")
    expect(page.locator(".settings-summary")).to_have_text("128×128 · 8 steps")
    expect(page.locator(".result-panel .error")).to_be_hidden()

    hub.status = None
    hub.publish(EDGE_DENSE.id, generator(kind="edge"))
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "guard"))
    prompt.fill("A kite over a field")
    button(page, "Make a Cosmos picture").dblclick()
    expect(page.locator(".maker")).to_contain_text("Cosmos3-Edge")
    expect(page.locator(".settings-summary")).to_have_text("320×192 · 20 steps · about 3 min")
    (record,) = (entry.record for entry in stored(Gallery(home() / "gallery")))
    assert (record.recipe.prompt, record.recipe.width) == ("A kite over a field", 320)
    assert record.guardrail_ran
    button(page, "Use Pocket").click()
    expect(offer).to_contain_text("takes about 3 min.")


def test_on_a_shared_app_a_visitor_has_their_own_run_and_results_also_after_a_restart(
    open_page, start_app, server, hold
):
    url = start_app(manager=served_by(server.url), shared=True)
    first, second = (open_generate(open_page(url, own_window=own)) for own in (False, True))
    button(first, "Still").click()
    button(first, "Generate").click()
    expect(first.locator(".result-panel .preview")).to_be_visible()
    first.close()
    field(second, "Prompt").fill("A red ball.")
    settings(second, Steps="1")
    button(second, "Generate").click()

    returning = open_generate(open_page(url))
    expect(button(returning, "Stop")).to_be_visible()
    hold.set()
    expect(returning.locator("#gallery .title")).to_have_text(["A blue square."])
    expect(second.locator("#gallery .title")).to_have_text(["A red ball."])
    assert Gallery(home() / "gallery").ids() == []
    assert len(list(home().glob("visitors/*/*/result.*"))) == 2

    restarted = open_generate(open_page(start_app(manager=served_by(server.url), shared=True)))
    restarted.locator("#gallery .tile").click()
    button(restarted, "Reproduce").click()
    expect(restarted.locator("#gallery .title")).to_have_text(["A blue square."] * 2)
