import os
import threading
import time
from types import SimpleNamespace

import pytest

from cosmos_demo.errors import UserError
from cosmos_demo.scratch import scratch_folder
from cosmos_demo.ui import uploads
from cosmos_demo.ui.visits import Visit, Visits


def test_the_page_can_name_only_files_that_were_uploaded(tmp_path):
    (tmp_path / "run" / "hash").mkdir(parents=True)
    inside, outside = tmp_path / "run" / "hash" / "clip.mp4", tmp_path / "private.mp4"
    inside.touch()
    outside.touch()
    visits = Visits(tmp_path / "run")
    assert visits.uploads.find(str(inside)) == inside
    for name in (outside, tmp_path / "run" / ".." / "private.mp4", None, "a\0b"):
        with pytest.raises(UserError, match="not on the server"):
            visits.uploads.find(name)


def test_a_second_copy_of_the_app_leaves_the_first_ones_uploads(tmp_path):
    with scratch_folder(tmp_path) as first:
        with scratch_folder(tmp_path) as second:
            assert second != first
        assert (first.exists(), second.exists()) == (True, False)


def test_a_home_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(UserError, match="COSMOS_DEMO_HOME"),
        scratch_folder(tmp_path / "file" / "x"),
    ):
        pass


def test_used_uploads_make_way_but_not_while_anybody_needs_them(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "_SECONDS_KEPT", 0)
    visits, files = Visits(tmp_path), [tmp_path / str(number) / "a.mp4" for number in range(40)]
    for file in files:
        file.parent.mkdir()
        file.write_text(file.parent.name)
    on_a_page = visits.take_upload(files[0], Visit(tmp_path / "visits" / "a"), "")
    with visits.uploads.using(files[1]):
        for file in files[2:]:
            with visits.uploads.using(file):
                pass
            os.utime(files[2], (time.time() + 60,) * 2)  # Uploaded again, for a call yet to come.
        assert [file.exists() for file in files] == [False, True, True] + [False] * 5 + [True] * 32
    assert on_a_page.read_text() == "0"


def page_of(browser: str, session: str):
    return SimpleNamespace(cookies={"cosmos_demo_visitor": browser * 32}, session_hash=session)


def test_a_visitors_work_outlasts_a_reload_and_stops_once_they_stay_away(tmp_path, monkeypatch):
    timers = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timers.append(timer))
    visits, first, reloaded = Visits(tmp_path), page_of("a", "1"), page_of("a", "2")
    of_page, of_visitor = visits.of(first).begin("job"), visits.of_visitor(first).begin("job")
    visits.leave(first)
    assert visits.of_visitor(reloaded) is not visits.of_visitor(page_of("b", "3"))
    timers[0].function(*timers[0].args)
    assert (of_page.is_set(), of_visitor.is_set()) == (True, False)
    visits.leave(reloaded)
    timers[1].function(*timers[1].args)
    assert of_visitor.is_set()
