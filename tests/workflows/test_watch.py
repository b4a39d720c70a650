import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from cosmos_demo.errors import UserError
from cosmos_demo.events import Observed, Progress
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media.camera import Camera
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.ask import AskOptions
from cosmos_demo.workflows.feeds import Feed, SharedCamera
from cosmos_demo.workflows.watch import watch
from tests.support.asking import answer, job, write_ramp
from tests.support.scripted_server import Reply
from tests.support.serving import free_port, served_by
from tests.support.waiting import wait_until


@contextmanager
def watching(manager, feed, model=None, question="Is anyone there?"):
    events, stop = [], threading.Event()
    arguments = (
        manager,
        feed,
        question,
        AskOptions(model, think=False),
        RunContext(events.append, stop),
    )
    thread = threading.Thread(target=watch, args=arguments)
    thread.start()
    try:
        yield events
    finally:
        stop.set()
        thread.join()


def observed(events):
    return [each for each in events if isinstance(each, Observed)]


def shade(level):
    return np.full((64, 96, 3), level, np.uint8)


def test_frames_that_came_while_it_thought_are_dropped_for_the_newest(scripted):
    server, feed = scripted(), Feed()

    def slowly(request):
        for level in range(1, 101):
            feed.add(shade(level))
        return ["Yes, a person."]

    server.chat(slowly, ["No."])
    manager = served_by(server.url)
    manager.reasoner()
    feed.add(shade(0))
    with watching(manager, feed) as events:
        wait_until(lambda: len(observed(events)) == 2)
        time.sleep(0.5)
    first, second = observed(events)
    assert (first.frame.max(), first.yes, second.frame.max(), second.yes) == (0, True, 100, False)
    assert len(second.done.frame_times) == 8


def test_a_servers_warning_is_logged_once(scripted, caplog):
    manager = served_by(scripted(kept=0.1).url)
    with (
        SharedCamera(Camera(str(EXAMPLES / "robot_arm.jpg"))).opened() as feed,
        watching(manager, feed) as events,
    ):
        wait_until(lambda: len(observed(events)) >= 2)
    assert caplog.text.count("dropped or shrank") == 1


@pytest.mark.slow
def test_a_reply_that_only_begins_with_the_word_no_is_not_a_no(scripted):
    server, feed = scripted(), Feed()
    server.chat(["No doors are shut, and a person stands there."])
    feed.add(shade(0))
    with watching(served_by(server.url), feed) as events:
        assert wait_until(lambda: observed(events))[0].yes is None


def test_an_open_question_is_never_a_yes_and_a_fault_is_outlasted(scripted):
    server = scripted()
    server.chat(Reply(500), ["Yes, a cup."])
    with (
        SharedCamera(Camera(str(EXAMPLES / "robot_arm.jpg"))).opened() as feed,
        watching(served_by(server.url), feed, question="What is that?") as events,
    ):
        assert wait_until(lambda: observed(events))[0].yes is None
    assert any("failed" in each.detail for each in events if isinstance(each, Progress))


@pytest.mark.slow
def test_it_gives_way_to_a_question_and_keeps_its_clip_cached(manager, reasoner, steps, tmp_path):
    name = str(reasoner("qwen3_vl", "hm.", "hm."))
    answer(manager, name, job(max_tokens=2))
    camera = SharedCamera(Camera(str(write_ramp(tmp_path / "a.mp4", 2))))
    with camera.opened() as feed, watching(manager, feed, name) as events:
        wait_until(lambda: len(observed(events)) >= 9)
        steps.slow_down(0.3)
        count = len(observed(events)) + 1
        before = steps.count
        wait_until(lambda: steps.count > before + 1)
        done = answer(manager, name, job(max_tokens=1))
        assert len(observed(events)) <= count
        steps.slow_down(0)
        wait_until(lambda: len(observed(events)) > count)
    assert done.cached_tokens
    assert any(each.stage.startswith("Paused") for each in events if isinstance(each, Progress))


@pytest.mark.slow
def test_a_source_that_drops_is_reported_and_taken_up_again(tmp_path):
    file = write_ramp(tmp_path / "a.mp4", 0.5)
    with SharedCamera(Camera(str(file))).opened() as feed:
        wait_until(feed.newest)
        file.rename(tmp_path / "away")
        wait_until(lambda: feed.trouble and not feed.newest())
        (tmp_path / "away").rename(file)
        wait_until(lambda: feed.newest() and not feed.trouble)
    wait_until(lambda: "camera" not in [thread.name for thread in threading.enumerate()])


@pytest.mark.parametrize("place", ["rtsp://admin:secret@127.0.0.1:{port}/a", "/dev/video-absent"])
def test_a_camera_that_is_not_there_is_explained_without_its_password(place):
    camera = Camera(place.format(port=free_port()))
    with pytest.raises(UserError, match="gives no picture") as refusal:
        next(camera.frames(threading.Event()))
    assert "secret" not in f"{refusal.value} {camera!r} {camera.label}"


@pytest.mark.parametrize("place", ["http://127.0.0.1/a", "missing.mp4"])
def test_what_can_never_be_a_camera_is_refused_at_the_start(place):
    with pytest.raises(UserError):
        Camera(place)
