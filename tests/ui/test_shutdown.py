import threading

import pytest
from gradio_client import Client
from PIL import Image

from cosmos_demo.engines.loader import Loader
from cosmos_demo.run import ChildStop
from cosmos_demo.ui.shutdown import Shutdown
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_a_request_that_interrupts_the_preload_is_served_and_the_app_stays_up(
    start_app, reasoner, monkeypatch, tmp_path
):
    name, preloads, load, shutdown = str(reasoner()), [], Loader.load, Shutdown()

    def load_from_a_slow_disk(self, model, key, folder, run):
        if model.id == name:
            preloads.append(run)
            wait_until(lambda: run.stopped)
            run.check()
        load(self, model, key, folder, run)

    monkeypatch.setattr(Loader, "load", load_from_a_slow_disk)
    url = start_app(name, shutdown=shutdown)
    wait_until(lambda: preloads)
    client = Client(url, verbose=False, analytics_enabled=False, download_files=tmp_path)
    file, _ = client.predict("A red ball.", steps=1, api_name="/generate")
    client.close()
    assert Image.open(file).size == (128, 128)
    assert preloads[0].stopped
    assert not shutdown.wait(0)


def test_a_shutdown_stops_all_work_and_stopped_work_stops_nothing_else():
    shutdown = Shutdown()
    first, second = shutdown.stop_flag(), shutdown.stop_flag()
    first.set()
    assert (second.is_set(), shutdown.wait(0)) == (False, False)
    shutdown.request()
    assert second.is_set()


def test_work_that_is_waiting_wakes_up_for_a_shutdown():
    shutdown = Shutdown()
    stop = ChildStop(shutdown.stop_flag())
    assert not stop.wait(0.01)
    threading.Timer(0.01, shutdown.request).start()
    assert stop.wait(30)
