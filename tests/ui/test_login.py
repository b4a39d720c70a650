import base64
import os
from contextlib import closing

import httpx2
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from cosmos_demo.settings import Settings
from cosmos_demo.ui.logins import Logins
from cosmos_demo.ui.server import running_app
from cosmos_demo.ui.visits import VISITOR_COOKIE, id_for
from tests.support.page import button, upload
from tests.support.scripted_server import ScriptedServer
from tests.support.serving import free_port, served_by

FORM = {"username": "ada", "password": "pass:wörd"}
AUTH = ":".join(FORM.values())


@pytest.fixture(scope="module")
def url(start_module_app):
    with closing(ScriptedServer()) as server:
        yield start_module_app(manager=served_by(server.url), auth=AUTH, shared=True, mcp=True)


def sign_in(page, password=FORM["password"]):
    page.get_by_label("User name").fill("ada")
    page.get_by_label("Password").fill(password)
    button(page, "Sign in").click()


@pytest.mark.slow
def test_a_login_guards_all_but_the_health_check(url, video):
    assert httpx2.get(f"{url}healthz").json()["status"] == "ok"
    for route in ("config", "gradio_api/info", "gradio_api/mcp/schema", "a/route/of/our/own"):
        assert httpx2.get(url + route).status_code == 401
    assert httpx2.post(f"{url}gradio_api/component_server", json={}).status_code == 401
    assert httpx2.post(f"{url}login", data=FORM | {"password": "pass"}).status_code == 400
    client = Client(url, verbose=False, analytics_enabled=False, auth=tuple(FORM.values()))
    assert client.predict(handle_file(video), "Safe?", api_name="/ask")["answer"] == "Fine."
    client.close()


@pytest.mark.slow
def test_mcp_offers_the_two_endpoints_and_answers(url, video):
    media = f"data:video/mp4;base64,{base64.b64encode(video.read_bytes()).decode()}"
    call = {"name": "ask", "arguments": {"media": media, "question": "Safe?"}}
    with httpx2.Client(base_url=url, timeout=60) as program:
        assert program.post("login", data=FORM).json() == {"success": True}
        tools = program.get("gradio_api/mcp/schema").json()
        reply = program.post(
            "gradio_api/mcp/",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={"accept": "application/json, text/event-stream"},
        )
    assert [tool["name"] for tool in tools] == ["ask", "generate"]
    assert "Fine." in reply.text


@pytest.mark.slow
def test_a_gallery_from_before_any_login_goes_to_the_first_one_only(url, module_home):
    secret, visitors = "a" * 32, module_home / "visitors"
    (visitors / id_for(secret) / "result").mkdir(parents=True)
    folders = []
    for _ in range(2):
        reply = httpx2.post(f"{url}login", data=FORM, cookies={VISITOR_COOKIE: secret})
        [token] = reply.cookies.values()
        login = Logins(module_home / "logins", *FORM.values()).find(token)
        folders.append(visitors / id_for(login))
    assert [(folder / "result").exists() for folder in folders] == [True, False]


@pytest.mark.slow
@pytest.mark.browser
def test_each_login_is_a_visitor_of_its_own_and_ends_alone(open_page, url, video):
    page = open_page(url, "form", expected=("400", "401", "ERR_", "fetch", "network error"))
    assert "IBM Plex Sans" in page.locator("body").evaluate("body => getComputedStyle(body).font")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    sign_in(page)
    page.wait_for_selector("details.model-card")
    upload(page, video)
    page.locator("#question textarea").fill("Never sent")
    expect(page.locator("#ask-media .player")).to_be_visible()
    mine = page.locator("#ask-media .player").get_attribute("src")

    with httpx2.Client(base_url=url) as other:
        other.post("login", data=FORM)
        other.get("logout", headers={"sec-fetch-site": "cross-site"})
        assert other.get("config").status_code == 200
        other.get("logout")
        assert other.get("config").status_code == 401
    assert page.request.get(mine).ok

    page.request.get(f"{url}logout")  # As from another tab.
    expect(page.get_by_role("alert")).to_contain_text("Your login has ended")
    sign_in(page)
    page.wait_for_selector("details.model-card")
    assert page.request.get(mine).status == 403
    assert "Never sent" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Sign out").click()
    expect(page.get_by_role("alert")).to_have_text("You have signed out.")


@pytest.mark.slow
@pytest.mark.browser
def test_a_kiosk_comes_back_from_a_restart_signed_in(open_page, scripted):
    server = scripted()
    settings = Settings(port=free_port(), browser=False, kiosk=True, auth=AUTH)
    with running_app(settings, served_by(server.url, server.url)) as url:
        # 500: within one process, the second run numbers its widgets anew.
        page = open_page(url, "form", expected=("ERR_", "Failed to fetch", "network error", "500"))
        sign_in(page)
        page.wait_for_selector(".kiosk")
        page.evaluate("window.isFromTheFirstRun = true")
    with running_app(settings, served_by(server.url)):
        page.wait_for_function("() => !window.isFromTheFirstRun")
        page.locator(".attract").click()
        page.locator(".choice").first.click()
        expect(page.locator(".reply .answer")).to_have_text("Fine.")
        page.close()


def test_a_login_ends_with_a_new_password_or_a_month_unused(tmp_path):
    logins = Logins(tmp_path, "ada", "word")
    token = logins.begin("ada", "word")
    [file] = tmp_path.iterdir()
    assert token not in file.name + file.read_text()
    assert Logins(tmp_path, "ada", "word").find(token)
    assert not Logins(tmp_path, "ada", "new").find(token)

    def find_after(days):
        os.utime(file, (file.stat().st_mtime - days * 24 * 3600,) * 2)
        return bool(logins.find(token))

    assert [find_after(20), find_after(20), find_after(31)] == [True, True, False]
    Logins(tmp_path, "ada", "word")
    assert not file.exists()
