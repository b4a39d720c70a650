import threading

import pytest
from pydantic import BaseModel, field_validator

from cosmos_demo.api.session import Session, watch
from cosmos_demo.errors import UserError
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.workflows import watch as workflow
from tests.support.scripted_server import Reply
from tests.support.waiting import wait_until

PICTURE = EXAMPLES / "robot_arm.jpg"


class Crowd(BaseModel):
    people: int

    @field_validator("people")
    @classmethod
    def _is_even(cls, people):
        assert people % 2 == 0
        return people


def camera_is_open():
    return "camera" in [thread.name for thread in threading.enumerate()]


def test_a_class_gives_instances_and_neither_a_misfit_nor_an_outage_ends_it(scripted, monkeypatch):
    monkeypatch.setattr(workflow, "_SECONDS_AFTER_A_FAULT", (0,))
    server, said = scripted(), []
    server.chat(Reply(500), ['{"people": 1}'], ['{"people": 2}'])
    odd, even = watch(
        PICTURE, "How many?", schema=Crowd, count=2, server=server.url, progress=said.append
    )
    assert (odd.data, odd.as_dict()["data"]) == (None, None) and "Crowd.people" in odd.error
    assert (even.data, even.error, even.frame.shape[2]) == (Crowd(people=2), None, 3)
    assert even.time > odd.time
    assert any(workflow.FAILING in line for line in said)


def test_nothing_is_asked_ahead_of_the_loop_and_closing_frees_the_camera(scripted):
    server = scripted()
    server.chat(["Yes."])
    with Session(server=server.url) as session:
        answers = session.watch(PICTURE, "Is it an arm?")
        assert next(answers).yes
        session.ask(PICTURE, "Anything else?")
        threading.Event().wait(0.4)  # Three more frames.
        assert len(server.sent()) == 2 and camera_is_open()
    wait_until(lambda: not camera_is_open())
    with pytest.raises(UserError, match="closed"):
        next(answers)
