"""A conversation is stored, and the page only shows it."""

import json
import shutil
import threading
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from cosmos_demo.examples import load_examples
from cosmos_demo.settings import Settings, home
from cosmos_demo.ui.server import running_app
from tests.support.page import ask, button, choose, exported, upload
from tests.support.scripted_server import HANG, Reply, ScriptedServer
from tests.support.serving import free_port, served_by
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
# What the browser and Gradio log when the link, the page or the app goes away during a request.
CUT_OFF = ("net::ERR_", "AbortError", "Connection errored out", "status of 500", "status of 503")


@pytest.fixture(scope="module")
def server():
    with closing(ScriptedServer(owner="llamacpp")) as server:
        yield server


@pytest.fixture(scope="module")
def url(start_module_app, server):
    return start_module_app(manager=served_by(server.url))


def expect_answers(page, *answers):
    expect(page.locator(".turn[aria-busy=false] .answer")).to_have_text(list(answers))


def held_until(go_on, before, after):
    """A reply that stops halfway."""

    def steps(body):
        yield before
        go_on.wait(60)
        yield after

    return steps


def poll_as(page):
    widget = conversation_widget(page.evaluate("gradio_config"))
    call = {"component_id": widget, "fn_name": "poll", "session_hash": "x", "data": {}}
    return page.request.post(f"{page.url}gradio_api/component_server/", data=call).json()


def test_a_running_answer_and_the_form_outlive_a_drop_back_and_an_example(open_page, url, server):
    go_on = threading.Event()
    server.chat(["The first 🚜."], held_until(go_on, "Half 🚜", " and whole."), ["So far", HANG])
    page = open_page(url, expected=CUT_OFF, own_window=True)
    box, hint = page.locator("#question textarea"), page.locator(".ask-tab .hint")
    choose(page, "Most frames", "4")
    wait_until(lambda: poll_as(page)["changes"]["head"]["hasSettings"] == [True])
    page.reload()  # With no conversation yet to hold the setting.
    page.get_by_text("Model and settings").filter(visible=True).click()
    expect(page.get_by_role("combobox", name="Most frames")).to_have_value("4")
    button(page, "Warehouse").click()
    page.locator(".timeline .from").fill("1")
    ask(page, "One?")
    expect_answers(page, "The first 🚜.")

    polls = []
    page.on("response", lambda reply: "component_server" in reply.url and polls.append(reply))
    ask(page, "Two?")
    expect(page.locator(".answer").last).to_have_text("Half 🚜")
    sent = "".join(reply.text() for reply in polls.copy())
    assert (sent.count("The first"), sent.count("Half")) == (0, 1)
    expect(box).to_have_value("")
    ask(page, "Three?")
    expect(hint).to_contain_text("still on its way")
    expect(button(page, "Events")).to_be_disabled()

    page.context.set_offline(True)
    expect(page.locator(".trouble")).to_contain_text("cannot be reached")
    expect(hint).to_contain_text("still on its way")
    button(page, "Stop").click()
    expect(hint).to_contain_text("The app did not get that")
    page.context.set_offline(False)
    expect(page.locator(".trouble")).to_be_hidden()

    page.reload()
    expect(page.locator(".answer").last).to_have_text("Half 🚜")
    page.goto(f"{url}healthz")
    page.go_back()
    expect(button(page, "Stop")).to_be_visible()
    go_on.set()
    expect_answers(page, "The first 🚜.", "Half 🚜 and whole.")
    expect(box).to_have_value("Three?")
    expect(page.locator(".timeline .range")).to_have_text("0:01.0 to 0:05.0")
    expect(page.locator(".strip .frame")).to_have_count(4)
    page.wait_for_function("document.querySelector('#ask-media .player').readyState > 1")

    box.press("Enter")
    expect(page.locator(".answer").last).to_have_text("So far")
    button(page, "Dominoes").click()
    expect(hint).to_contain_text("The answer about “Warehouse” was stopped")
    expect(page.locator(".turn")).to_have_count(0)
    button(page, "Recent").click()
    page.locator(".recent .reopen", has_text="One?").click()
    expect_answers(page, "The first 🚜.", "Half 🚜 and whole.", "So far")
    expect(page.locator("#ask-media .name")).to_have_text("Warehouse")

    button(page, "Recent").click()
    row = page.locator(".recent li", has_text="One?")
    row.locator(".delete").dblclick()
    button(page, "Delete for good").click()
    expect(row).to_have_count(0)
    expect(page.locator("#ask-media .invite")).to_be_visible()


def test_stop_retry_and_the_settings_that_a_question_takes(open_page, url, server, video):
    page = open_page(url)
    box = page.locator("#question textarea")
    server.chat(["So far", HANG])
    upload(page, video)
    box.fill("Safe?")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".turn .answer")).to_have_text("So far")
    expect(button(page, "Stop")).to_be_focused()
    expect(box).to_have_value("")

    # The second click of a slow double click comes when the button says Ask again.
    box.fill("Not yet asked")
    button(page, "Stop").click()
    expect(button(page, "Ask")).to_be_focused()
    button(page, "Ask").dispatch_event("click", {"detail": 2})
    server.chat(Reply(400, {"error": {"message": "No."}}))
    button(page, "Retry").click()
    expect(page.locator(".turn .error").last).to_be_visible()
    expect(page.locator(".question:visible")).to_have_text(["Safe?", "Safe?"])
    expect(page.locator(".answer").first).to_have_text("So far")
    expect(box).to_have_value("Not yet asked")

    with page.expect_file_chooser() as choosing:
        button(page, "Add a view").click()
    choosing.value.set_files(poster := load_examples()["dominoes"].poster)
    expect(page.locator(".strip .heading")).to_contain_text("1 other view")
    expect(page.locator(".scan-row")).to_contain_text("remove the other views")
    page.get_by_text("Model and settings").filter(visible=True).click()
    page.get_by_label("System prompt").fill("Be brief.")
    page.get_by_label("JSON Schema").fill('{"type": "object",')
    ask(page, "Count?")
    expect(page.locator(".ask-tab .hint")).to_contain_text("not valid JSON")
    page.get_by_label("JSON Schema").fill('{"type": "object", "required": ["boxes"]}')
    server.chat(['{"boxes": 3}'])
    box.press("Enter")
    expect(page.locator(".answer pre")).to_have_text('{\n  "boxes": 3\n}')
    expect(page.locator(".scope").last).to_have_text(f"With {poster.name}")
    messages = server.sent()[-1]["messages"]
    assert "Be brief." in json.dumps(messages[0])
    assert poster.name in json.dumps(messages[1])
    last = json.loads(exported(page, "JSON"))["turns"][-1]
    assert (last["data"], last["warnings"]) == ({"boxes": 3}, ["System prompt: Be brief."])
    button(page, f"Remove {poster.name}").click()
    expect(page.locator(".strip .heading")).not_to_contain_text("other view")

    page.get_by_label("JSON Schema").fill("")
    button(page, "Compare").click()
    expect(page.get_by_label("Second model")).to_contain_text("Cosmos3-Edge, on this machine")


def conversation_widget(config):
    ids = {each["props"].get("elem_id"): each["id"] for each in config["components"]}
    return ids["ask-conversation"]


def wiring_of_ask(url):
    config = httpx2.get(f"{url}config").json()
    widget, outputs = (
        conversation_widget(config),
        [each["outputs"] for each in config["dependencies"]],
    )
    return [[number - widget for number in each] for each in outputs if widget in each]


def test_a_visitors_conversation_outlives_a_restart_and_is_theirs_alone(open_page, server, video):
    settings = Settings(browser=False, shared=True, port=free_port())
    server.chat(["For your eyes only."], ["Still here."])
    with running_app(settings, served_by(server.url)) as url:
        page = open_page(url, expected=(*CUT_OFF, "Server stopped unexpectedly"))
        upload(page, video)
        ask(page, "Mine?")
        expect_answers(page, "For your eyes only.")
        expect(page.locator("#ask-media .player")).to_be_visible()
        wiring = wiring_of_ask(url)
    (folder,) = home().glob("visitors/*/conversations/*")

    with running_app(settings, served_by(server.url)):
        # Else a page that was left open would put values into the wrong controls.
        assert wiring_of_ask(url) == wiring
        # In one process, a second app numbers its parts anew, as another version would.
        with page.expect_event("load"):
            page.evaluate("dispatchEvent(new Event('focus'))")
        expect_answers(page, "For your eyes only.")
        page.wait_for_function("document.querySelector('#ask-media .player').readyState > 1")
        ask(page, "And now?")
        expect_answers(page, "For your eyes only.", "Still here.")
        assert "For your eyes only." in json.dumps(server.sent()[-1])

        widget = conversation_widget(page.evaluate("gradio_config"))

        def call_as_another(name, **message):
            call = {"component_id": widget, "fn_name": name, "session_hash": "x", "data": message}
            cookie = {"cookie": f"cosmos_demo_visitor={'0' * 32}"}
            return httpx2.post(
                f"{url}gradio_api/component_server/", json=call, headers=cookie
            ).json()

        assert call_as_another("recent")["rows"] == []
        assert call_as_another("poll", remembered=folder.name)["changes"]["head"]["id"] == [""]
        for action in ("open", "delete"):
            assert "hint" in call_as_another("command", action=action, id=folder.name)

        shutil.rmtree(folder)  # As expiry does.
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator(".ask-tab .hint")).to_contain_text("has expired")
        expect(page.locator("#ask-media .invite")).to_be_visible()
        expect(page.locator(".turn")).to_have_count(0)
