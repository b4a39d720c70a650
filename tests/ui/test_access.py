import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from cosmos_demo.cli import main
from cosmos_demo.profiles import LOCAL, SPACE
from cosmos_demo.settings import Settings
from cosmos_demo.ui.cleanup import FileCleaner
from cosmos_demo.ui.preflight import owner_notes
from cosmos_demo.ui.server import running_app
from tests.support.page import upload
from tests.support.scripted_server import ScriptedServer
from tests.support.serving import served_by

pytestmark = pytest.mark.slow


def client_of(url, **options):
    return Client(url, verbose=False, analytics_enabled=False, **options)


@pytest.fixture(scope="module")
def shared_url(start_module_app):
    with closing(ScriptedServer()) as server:
        yield start_module_app(manager=served_by(server.url), shared=True)


def test_the_owner_is_warned_of_an_open_network_and_of_a_broken_login(capsys):
    assert "no login" in " ".join(owner_notes(Settings(host="0.0.0.0")))
    assert not owner_notes(Settings(host="0.0.0.0", auth="a:b")) + owner_notes(Settings())
    assert main(["--auth", "secret"]) == 1
    said = capsys.readouterr().err
    assert "USER:PASSWORD" in said
    assert "secret" not in said


@pytest.mark.browser
def test_a_visitor_cannot_fetch_anothers_file_even_with_its_address(open_page, shared_url, video):
    url = shared_url
    mine, theirs = open_page(url), open_page(url, own_window=True)
    with mine.expect_response("**/upload") as uploading:
        upload(mine, video)
    expect(mine.locator("#ask-media .player")).to_be_visible()
    shown = mine.locator("#ask-media .player").get_attribute("src")
    assert mine.request.get(shown).body() == video.read_bytes()
    raw = f"{url}gradio_api/file={uploading.value.json()[0]}"
    sideways = shown.replace("/visits/", "/public/%2E%2E%2Fvisits/")
    for address in (shown, shown.replace("file=", "file/"), sideways, raw):
        assert theirs.request.get(address).status == 403


def test_a_visitor_cannot_name_an_address_or_a_path(shared_url, scripted, video):
    url, elsewhere = shared_url, scripted()
    assert httpx2.get(f"{url}gradio_api/file={elsewhere.url}/v1/models").status_code == 403
    client = client_of(url)
    address = handle_file(f"{elsewhere.url}/clip.mp4")
    for changes in ({"media": address}, {"history": [address]}):
        with pytest.raises(AppError, match="does not fetch addresses"):
            client.predict(
                **{"media": handle_file(video), "question": "?"} | changes, api_name="/ask"
            )
    assert not elsewhere.requests
    named = {"path": str(video), "meta": {"_type": "gradio.FileData"}}
    rest = [True, None, None, 4, None, None, None, None, None, None, False]
    started = httpx2.post(f"{url}gradio_api/call/ask", json={"data": [named, "?", *rest]}).json()
    assert "event: error" in httpx2.get(f"{url}gradio_api/call/ask/{started['event_id']}").text
    file, record = client.predict("A red ball.", api_name="/generate")
    assert record["model"] == "pocket"
    assert Path(file).stat().st_size > 100
    client.close()


def test_an_address_is_also_refused_by_a_control_that_gradio_has_rebuilt(shared_url, scripted):
    events = httpx2.get(f"{shared_url}config").json()["dependencies"]
    indexes = {each["api_name"]: each["id"] for each in events}

    def send(name, *values):
        call = {"data": values, "fn_index": indexes[name], "session_hash": "rebuilt"}
        httpx2.post(f"{shared_url}gradio_api/queue/join", json=call, timeout=60)
        return httpx2.get(f"{shared_url}gradio_api/queue/data?session_hash=rebuilt", timeout=60)

    # This reply leaves the menu of models as it is, which Gradio does with a copy.
    assert '"success":true' in send("restore_settings").text
    address = handle_file(f"{scripted().url}/a")
    assert "does not fetch addresses" in send("describe_model", address).text


def test_the_app_leaves_the_environment_and_other_gradio_pages_as_they_were(scripted):
    import gradio as gr

    before, settings = dict(os.environ), Settings(browser=False, shared=True)
    with (
        running_app(settings, served_by(scripted().url)),
        gr.Blocks(analytics_enabled=False) as own,
    ):
        assert own._queue.sleep_when_free == 0.001
        assert own._queue.progress_update_sleep_when_free == 0.01
        for method in (own.preprocess_data, own.handle_streaming_diffs):
            assert method.__module__ == "gradio.blocks"
    assert dict(os.environ) == before


def test_files_go_when_they_are_old_or_too_many_and_the_oldest_first(tmp_path):
    now = time.time()
    ages = {"upload": 4000, "visits/a/linked": 4000, "results/a/old": 4000, "results/a/b": 30}
    ages |= {"newest": 1, "results/c/d": 20, "public/example": 9000}
    ages |= {"results/c/conversations/old": 4000, "results/c/conversations/new": 40}
    for name, age in ages.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_bytes(bytes(100_000))
        os.utime(tmp_path / name, (now - age, now - age))

    def left_by(profile):
        FileCleaner(profile, tmp_path).sweep(now)
        return {name for name in ages if (tmp_path / name).exists()}

    assert left_by(LOCAL) == set(ages)
    assert left_by(SPACE) == {name for name, age in ages.items() if age < 60} | {"public/example"}
    assert left_by(replace(SPACE, disk_bytes=250_000)) == {
        "newest",
        "results/c/d",
        "public/example",
    }
