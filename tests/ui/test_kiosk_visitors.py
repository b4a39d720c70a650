import time
from types import SimpleNamespace

from cosmos_demo.ui.kiosk.visitors import KioskVisitors
from cosmos_demo.ui.visits import Visits

SCREEN = SimpleNamespace(cookies={}, session_hash="screen")


def busy_visitor(visitors, number):
    visit = visitors.visit_of({"visitor": number}, SCREEN)
    (visit.folder / "gallery").mkdir(parents=True)
    return visit, visit.begin("kiosk")


def test_the_server_forgets_a_visitor_whose_page_has_gone_quiet(tmp_path):
    visitors = KioskVisitors(Visits(tmp_path), 60)
    visit, stop = busy_visitor(visitors, 1)
    visitors.sweep(time.monotonic() + 50)
    assert (visit.folder.exists(), stop.is_set()) == (True, False)
    visitors.sweep(time.monotonic() + 65)
    assert (visit.folder.exists(), stop.is_set()) == (False, True)
    assert visitors.visit_of({"visitor": 1}, SCREEN) is not visit


def test_a_late_message_from_the_last_visitor_does_not_reach_the_next(tmp_path):
    visitors = KioskVisitors(Visits(tmp_path), 60)
    (last, _), (present, stop) = busy_visitor(visitors, 1), busy_visitor(visitors, 2)
    assert visitors.visit_of({"visitor": 1}, SCREEN) is None
    assert (last.folder.exists(), present.folder.exists(), stop.is_set()) == (False, True, False)
