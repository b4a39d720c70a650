import pytest

from cosmos_demo.backends.server import faults
from cosmos_demo.backends.server.address import Address
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.profiles import KIOSK, LOCAL, SHARED, SPACE, ZEROGPU, profile_for
from cosmos_demo.settings import Settings
from cosmos_demo.ui.failures import describe_failure, shown_text

SERVER = Address("http://gpu-box:8000/v1")
# Each with the words that a visitor must not see.
FOR_THE_OWNER = [
    (faults.dropped(SERVER), "gpu-box"),
    (faults.stalled(SERVER, 5), "COSMOS_DEMO"),
    (faults.refusal(500, "assert in worker 3", SERVER), "worker"),
    (faults.refusal(400, "assert in worker 3", SERVER), "worker"),
    (Outage("TensorRT Edge-LLM stopped working. assert in worker 3"), "worker"),
    (Outage("It ran out of memory.", "Close other programs."), "programs"),
    (UserError("Nothing can be written to /srv/demo: Read-only.", "Try another."), "/srv"),
    (UserError(r"C:\demo cannot be used."), "demo"),
    (UserError("A model is not downloaded yet, and HF_HUB_OFFLINE is set.", "Unset it."), "set"),
    (UserError("There is no such model.", "Start the app with it as --model."), "--model"),
    (UserError("It is missing.", "Run `pip install it`."), "pip"),
]


@pytest.mark.parametrize(("error", "private"), FOR_THE_OWNER)
def test_the_owner_reads_in_the_log_what_visitors_are_not_shown(error, private, caplog):
    assert " ".join(describe_failure(error, LOCAL).values()).strip() == str(error)
    assert not caplog.text
    shown = describe_failure(error, SHARED)
    assert shown["problem"] and private not in " ".join(shown.values())
    assert str(error) in caplog.text


@pytest.mark.parametrize(
    "error",
    [
        UserError("IMG_0001.MOV is empty.", "Copy, download or record it again."),
        UserError("log.mp4 is 3 GB, over the limit of 200 MB.", "Trim it and/or scale it down."),
        UserError("There is no time from 1.5 s to 0.5 s.", "Give 24 frames/s."),
        UserError("Quota exceeded.", "Signing in to Hugging Face gives more."),
        Outage("The app is busy: 8 requests are in line.", "Please try again in a moment."),
    ],
)
def test_visitors_are_told_what_they_can_put_right(error):
    assert describe_failure(error, SPACE) == {"problem": error.problem, "remedy": error.remedy}


def test_a_status_for_the_owner_is_logged_once(caplog):
    status = "The server at only-here:1 is loading."
    assert [shown_text(status, each) for each in (LOCAL, SPACE, KIOSK)] == [status, "", ""]
    assert caplog.text.count(status) == 1


def test_every_way_of_sharing_the_app_has_visitors():
    shared = [profile_for(Settings(shared=True)), profile_for(Settings(host="0.0.0.0"))]
    assert all(each.has_visitors for each in (*shared, SPACE, ZEROGPU, KIOSK))
    assert not profile_for(Settings()).has_visitors
