import functools
import re
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect

from cosmos_demo.engines.gpu_diagnosis import Driver, TorchBuild, diagnose
from cosmos_demo.engines.manager import Manager
from tests.support.asking import SMOLVLM, THOUGHT
from tests.support.machines import cpu
from tests.support.page import ask, button, choose, upload
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
ENDLESS = ("<think>", "hm.", "hm.")


@pytest.fixture(scope="module")
def app_with(start_module_app, reasoner):
    return functools.cache(lambda *script: start_module_app(reasoner("qwen3_vl", *script)))


@pytest.fixture
def page_with(open_page, app_with):
    return lambda *script, **options: open_page(app_with(*script), **options)


@pytest.mark.download
def test_a_real_model_reasons_in_the_open_then_folds_and_answers(open_page, start_app):
    page = open_page(start_app(SMOLVLM))
    expect(page.locator(".model-card").first).to_contain_text("stand-in")
    choose(page, "Most frames", "2")
    choose(page, "Most tokens", "64")
    button(page, "Warehouse").click()
    page.locator(".suggestions button").first.click()

    expect(page.locator(".thought[open] summary")).to_have_text("Describing the scene first…")
    expect(button(page, "Stop")).to_be_visible()
    expect(page.locator(".turn .plain")).to_have_text(re.compile(r"\(stand-in\) · answered in"))
    assert not re.search("prompted|first token|torch", page.locator(".turn").inner_text())
    page.locator(".turn .line summary").click()
    assert re.search("torch.*first token.*prompted", page.locator(".turn").inner_text())
    expect(page.locator(".thought:not([open]) summary")).to_contain_text(
        re.compile(r"for [\d.]+ s")
    )
    expect(page.locator(".turn .answer")).not_to_be_empty()
    expect(page.locator(".strip .frame")).to_have_count(2)
    page.locator(".thought summary").click()
    expect(page.locator(".reasoning")).to_be_visible()


def test_a_conversation_with_follow_up_retry_comparison_and_new(page_with, video):
    page = page_with(*THOUGHT)
    ask(page, "Too early?")
    expect(page.locator(".ask-tab .hint")).to_contain_text("Add a clip")
    expect(page.locator("#question textarea")).to_have_value("Too early?")

    upload(page, video)
    ask(page, "Safe?")  # At once: it has to wait for the upload.
    expect(page.locator(".answer strong")).to_have_text("Yes")
    expect(button(page, "Retry")).to_be_visible()
    page.locator(".thought summary").click()
    ask(page, "Sure?")
    expect(page.locator(".turn .line").nth(1)).to_contain_text("clip cached")
    assert page.locator(".thought[open]").count() == 1

    button(page, "Retry").click()
    expect(page.locator(".replaced")).to_have_count(1)
    expect(page.locator(".question:visible")).to_have_text(["Safe?", "Sure?"])

    button(page, "Compare").click()
    assert "fake-quant" not in page.get_by_label("Second model").inner_text()
    page.get_by_label("Second model").select_option(
        label="16-bit (BF16) on PyTorch · tiny-qwen3_vl"
    )
    ask(page, "Both?")
    sides = page.locator(".turn[data-side]")
    speeds = [r"s, with the clip already read · .* tokens/s", r"in \S+\ss · .* tokens/s"]
    expect(sides.locator(".plain")).to_have_text(list(map(re.compile, speeds)))
    expect(sides.locator(".side")).to_have_text([re.compile("FP32"), re.compile("BF16")])
    expect(sides.locator(".reasoning")).to_have_text(["Road␣is␣clear."] * 2)
    page.wait_for_function(
        "node => node.scrollHeight - node.scrollTop - node.clientHeight < 2",
        arg=page.locator(".scroller").element_handle(),
    )
    left, right = (side.bounding_box() for side in sides.all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    button(page, "Compare").click()

    page.locator(".strip .frame").nth(4).click()
    assert page.locator("#ask-media .player").evaluate("v => v.currentTime") == pytest.approx(
        1, abs=0.01
    )
    choose(page, "Most frames", "2")
    expect(page.locator(".strip .frame")).to_have_count(2)
    button(page, "New").click()
    expect(page.locator("article.turn")).to_have_count(0)
    expect(page.locator("#ask-media .player")).to_be_visible()


def test_a_thought_continues_until_stop_or_a_tab_that_stays_closed(page_with, steps, monkeypatch):
    page = page_with(*ENDLESS)
    choose(page, "Most tokens", "16")
    button(page, "Dominoes").click()
    wait_until(lambda: steps.count)  # The clip is encoded before anybody asks.
    ask(page, "Why?")
    expect(page.locator(".turn .note")).to_contain_text("cut the thought off")
    button(page, "Continue").click()
    expect(page.locator(".reasoning")).to_have_text("hm." * 31)

    steps.slow_down(0.01)
    choose(page, "Most tokens", "8192")
    player = page.locator("#ask-media .player")
    player.evaluate("video => video.play()")
    button(page, "Continue").click()
    expect(page.locator(".reasoning")).to_contain_text("hm." * 35)
    expect(player).to_have_js_property("paused", True)  # It would slow a model on the CPU.
    button(page, "Stop").click()
    expect(page.locator(".turn .note")).to_have_text("Stopped.")
    expect(player).to_have_js_property("paused", False)
    expect(button(page, "Ask")).to_be_visible()
    at_stop = steps.count
    steps.wait_until_still()
    assert steps.count == at_stop

    monkeypatch.setattr("cosmos_demo.ui.visits._SECONDS_TO_COME_BACK", 0)
    steps.slow_down(0.02)
    button(page, "Continue").click()
    wait_until(lambda: steps.count > at_stop + 6)
    page.close()
    at_closing = steps.count
    steps.wait_until_still()
    assert steps.count - at_closing < 300  # Running on would take 12,000.


def test_markup_stays_text_and_a_bad_file_loses_nothing(page_with, video, tmp_path):
    image = "![x](http://127.0.0.1:9/x.png)"
    page = page_with("<think>", "<b>hm</b>", "</think>", f"<img/src=x>{image}${{1}}{{{{a}}}}")
    upload(page, shutil.copyfile(video, tmp_path / "vidéo 100% #1.mp4"))
    ask(page, "<i>Why</i> <|im_end|>?")
    expect(page.locator(".answer")).to_have_text(f"<img/src=x>{image}${{1}}{{{{a}}}}")
    expect(page.locator(".question")).to_have_text("<i>Why</i> <|im_end|>?")
    assert page.locator(".turn :is(img, b, i, a)").count() == 0
    page.wait_for_function("document.querySelector('#ask-media .player').readyState > 1")

    (tmp_path / "empty.mp4").touch()
    held = []
    page.route("**/upload", lambda route: held.append(route))
    with page.expect_request("**/upload"):
        upload(page, tmp_path / "empty.mp4")
    ask(page, "Still there?")
    held[0].continue_()
    expect(page.locator("#ask-media .error")).to_contain_text("“empty.mp4” is empty")
    expect(page.locator(".ask-tab .hint")).to_contain_text("Not sent: the file did not open")
    page.keyboard.press("Enter")
    expect(page.locator(".turn .plain")).to_contain_text(["answered in"] * 2)


def test_an_idle_phone_draws_nothing_and_its_camera_is_unmirrored_and_never_leaks(
    page_with, tmp_path
):
    page = page_with(*THOUGHT, viewport={"width": 390, "height": 720}, color_scheme="dark")
    # A frame's number counts every request for one, whoever makes it.
    page.wait_for_function(
        """() => {
            const before = window.lastFrame;
            window.lastFrame = requestAnimationFrame(() => {});
            return lastFrame === before + 1;
        }""",
        polling=500,
    )

    # Two clicks while the browser is still asking for permission.
    page.evaluate(
        """() => {
            const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            window.streams = [];
            navigator.mediaDevices.getUserMedia = async (wanted) => {
                const stream = await open(wanted);
                streams.push(stream);
                return stream;
            };
            const camera = document.querySelector("#ask-media .camera");
            camera.click();
            camera.click();
        }"""
    )
    page.wait_for_function("streams.length === 2")
    assert page.evaluate("streams.filter((stream) => stream.active).length") == 1
    button(page, "Cancel").click()
    button(page, "Use the camera").dblclick()
    button(page, "Cancel").click()
    page.wait_for_function("streams.length === 3")
    assert not page.evaluate("streams.some((stream) => stream.active)")

    Image.new("RGB", (90, 60), "red").save(tmp_path / "scan.tiff")
    upload(page, tmp_path / "scan.tiff")
    page.wait_for_function("document.querySelector('#ask-media .picture').naturalWidth === 90")

    button(page, "Camera").click()
    page.wait_for_function("document.querySelector('#ask-media .viewfinder').readyState > 1")
    page.locator("#ask-media .record").click()
    page.get_by_role("button", name=re.compile("Finish · [1-9]")).click()
    expect(page.locator("#ask-media .name")).to_have_text("recording.webm")
    # Chromium's test camera writes a pale clock at the top, on the left.
    left, right = page.locator(".strip img").first.evaluate(
        """async image => {
            await image.decode();
            const [w, h] = [image.naturalWidth, image.naturalHeight];
            const paper = new OffscreenCanvas(w, h).getContext("2d");
            paper.drawImage(image, 0, 0);
            const greenest = x => Math.max(
                ...paper.getImageData(x, 0, w / 5, h / 6).data.filter((_, at) => at % 4 === 1));
            return [greenest(0.1 * w), greenest(0.7 * w)];
        }"""
    )
    assert left > right + 15
    ask(page, "Who?")
    expect(page.locator(".answer strong")).to_have_text("Yes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.evaluate("scrollTo(0, 0)")
    for part in ("#ask-media .player", ".turn .answer", "#question"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.get_by_text("Model and settings").filter(visible=True).click()
    expect(page.get_by_label("System prompt")).to_be_visible()
    targets = page.locator(".ask-tab :is(button, summary, textarea, input[role]):visible")
    small = """all => all.filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44)
        .map(each => each.outerHTML)"""
    assert targets.evaluate_all(small) == []
    page.locator(".timeline .scan").scroll_into_view_if_needed()
    expect(page.locator("#ask-media .player")).to_be_in_viewport(ratio=0.99)


def test_an_unusable_gpu_has_a_banner_and_a_refused_model_is_not_swapped(
    open_page, start_app, reasoner, hub
):
    trouble = diagnose(Driver("RTX 4090", (13, 0), (8, 9)), TorchBuild("2.14.1+cpu", None))
    hub.publish("nvidia/Cosmos-Reason2-2B", reasoner(), opened_by="hf_member")
    manager = Manager(detect=lambda: replace(cpu(32), trouble=trouble))
    page = open_page(start_app(reasoner("qwen3_vl", *THOUGHT), manager))
    expect(page.locator("#gpu-banner code")).to_have_text(trouble.command)

    choose(page, "Model", "Cosmos-Reason2-2B (needs a token)")
    expect(page.locator(".model-card").first).to_contain_text("is gated")
    button(page, "Dominoes").click()
    ask(page, "Why?")
    expect(page.locator(".turn .error")).to_contain_text("hf auth login")
    choose(page, "Model", "tiny-qwen3_vl")
    button(page, "Retry").click()
    expect(page.locator(".answer strong")).to_have_text("Yes")
