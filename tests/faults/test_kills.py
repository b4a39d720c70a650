"""After each of these, the next request succeeds and nothing that was stored is lost."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import constants

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.store import MANIFEST
from cosmos_demo.catalog.reasoners import COSMOS3_EDGE
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.results import Gallery
from cosmos_demo.settings import home
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.app_process import app_process
from tests.support.asking import answer, job
from tests.support.generating import make
from tests.support.killing import killed_at
from tests.support.machines import cpu
from tests.support.scripted_server import HANG
from tests.support.serving import served_by
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_a_kill_during_a_download(hub, reasoner):
    hub.publish(COSMOS3_EDGE.id, reasoner("cosmos3_edge"))
    script = (
        "from cosmos_demo.run import RunContext;"
        "from cosmos_demo.engines.manager import Manager; manager = Manager();"
        "manager.files(manager.reasoner('Cosmos3-Edge')).fetch(RunContext(print))"
    )
    variables = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | variables) as run:
        hub.halfway = lambda path: path.endswith(".safetensors") and (run.kill(), run.wait())
    hub.halfway = lambda path: None
    cache, manager = Path(constants.HF_HUB_CACHE), Manager(detect=lambda: cpu(64))
    assert (run.returncode, len(list(cache.rglob("*.incomplete")))) == (-signal.SIGKILL, 1)
    assert manager.files(COSMOS3_EDGE).find() is None
    fetched, local = (
        answer(manager, name, job()) for name in (COSMOS3_EDGE.id, reasoner("cosmos3_edge"))
    )
    assert fetched.draft.tokens == local.draft.tokens
    assert hub.downloaded.count("config.json") == 1
    assert not list(cache.rglob("*.incomplete"))


def test_a_kill_during_a_build(manager, reasoner):
    order = BuildRequest(manager.reasoner(str(reasoner())), "bf16", MACHINES["rtx-4090"])

    def build():
        list(manager.build(order, threading.Event()))

    def writing_the_decoder(event, arguments):
        # In the app's folder: importing the exporter opens a decoder.py too.
        return event == "open" and "decoder" in str(arguments[0]).partition(str(home()))[2]

    killed_at(writing_the_decoder, build)
    assert list(home().rglob("run-*"))
    assert not list(home().rglob(MANIFEST))
    build()
    assert len(list(home().rglob(MANIFEST))) == 1
    assert not list(home().rglob("run-*"))


@pytest.mark.parametrize("file", ["result.png", "poster.jpg", "record.json"])
def test_a_kill_during_a_gallery_write(manager, file):
    gallery, result = (
        Gallery(home() / "gallery"),
        make(GenerateWorkflow(manager), "pocket", "A red ball."),
    )
    kept = gallery.add(result)
    killed_at(
        lambda event, arguments: event in ("open", "os.rename") and file in str(arguments),
        lambda: gallery.add(result),
    )
    later = gallery.add(result)
    assert [gallery.get(name) for name in gallery.ids()] == [later, kept]


def test_ctrl_c_ends_a_command_at_once_with_what_it_had(scripted, video):
    server = scripted()
    server.chat(["So far", HANG])
    command = [sys.executable, "-m", "cosmos_demo", "ask", video, "Hm?", "--server", server.url]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.read(6) == "So far"
        run.send_signal(signal.SIGINT)
        _, said = run.communicate(timeout=10)
    assert run.returncode == 130
    assert "Traceback" not in said


def test_two_copies_share_a_home_and_ctrl_c_ends_only_the_one(start_app, scripted, video):
    server, gallery = scripted(), Gallery(home() / "gallery")
    server.chat(HANG, ["Fine."])
    with app_process(
        "-m", "cosmos_demo", "--no-browser", "--generator=pocket", "--server", server.url
    ) as (other, url):
        clients = [
            Client(each, verbose=False, analytics_enabled=False)
            for each in (url, start_app(manager=served_by(server.url)))
        ]
        with ThreadPoolExecutor(6) as threads:
            seeds = list(
                threads.map(
                    lambda seed: clients[seed % 2].predict(
                        "A red ball.", seed=seed, steps=1, api_name="/generate"
                    )[1]["seed"],
                    range(6),
                )
            )
        clients[0].submit(handle_file(video), "Hm?", api_name="/ask")
        wait_until(server.sent)
        assert len(list(home().glob("uploads/run-*"))) == 2
        other.send_signal(signal.SIGINT)
        assert other.wait(30) == 0
    assert len(list(home().glob("uploads/run-*"))) == 1
    assert sorted(gallery.get(name).record.recipe.seed for name in gallery.ids()) == seeds
    assert clients[1].predict(handle_file(video), "Hm?", api_name="/ask")["answer"] == "Fine."
    for client in clients:
        client.close()
