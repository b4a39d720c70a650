import threading
from types import SimpleNamespace

import pytest

from cosmos_demo.profiles import KIOSK
from cosmos_demo.settings import Settings
from cosmos_demo.ui.context import assemble
from cosmos_demo.ui.kiosk import jobs, state, supervisor
from cosmos_demo.ui.shutdown import Shutdown
from cosmos_demo.ui.visits import Visit, Visits
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def kiosk(manager, reasoner, video, tmp_path, monkeypatch):
    exits, name = [], str(reasoner("qwen3_vl", "Fine."))
    monkeypatch.setattr(supervisor, "os", SimpleNamespace(_exit=exits.append))
    monkeypatch.setattr(supervisor, "_SECONDS_TO_END", 0)
    app = assemble(
        Settings(model=name, kiosk=True), KIOSK, manager, Visits(tmp_path), None, Shutdown()
    )
    watchdog, visitor = supervisor.Supervisor(app), state.KioskState()

    def ask():
        request = AskRequest(video, "Hm?", AskOptions(name, max_frames=2))
        visitor.start(jobs.AnswerJob(app, request), watchdog, Visit(tmp_path / "visit"))
        wait_until(lambda: not visitor.view()["busy"] or exits)
        return visitor.view()

    yield SimpleNamespace(ask=ask, app=app, exits=exits, supervisor=watchdog)
    app.shutdown.request()
    wait_until(
        lambda: not [each for each in threading.enumerate() if each.name.startswith("kiosk")]
    )


def test_a_failed_model_is_warmed_up_again_and_one_that_keeps_failing_ends_the_app(kiosk, steps):
    steps.before = lambda: 1 / 0
    assert kiosk.ask()["error"]["remedy"] == "Please try again."
    wait_until(lambda: kiosk.exits)
    assert kiosk.app.shutdown.wait(0)


def test_one_failure_is_recovered_from(kiosk, steps):
    def fail_once():
        steps.before = lambda: None
        raise ZeroDivisionError

    steps.before = fail_once
    assert kiosk.ask()["error"]
    wait_until(lambda: kiosk.supervisor.content)
    assert len(kiosk.app.manager.loaded()) == 2
    assert "Fine." in kiosk.ask()["answer"]
    assert not kiosk.app.shutdown.wait(0)


def test_a_model_that_hangs_ends_the_app(kiosk, steps, monkeypatch):
    kiosk.ask()
    monkeypatch.setattr(state, "_LONGEST_SECONDS", 1)
    monkeypatch.setattr(state, "_SECONDS_TO_STOP", 0.1)
    steps.before = lambda: wait_until(lambda: kiosk.exits)
    assert kiosk.ask()["error"]["problem"] == "That took too long."
    assert kiosk.exits == [1]
