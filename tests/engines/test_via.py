"""A model's name can say how one request is to run it."""

import pytest

from cosmos_demo.engines.planner import split_via
from cosmos_demo.errors import UserError
from tests.support.asking import answer, job
from tests.support.serving import served_by


@pytest.mark.parametrize(
    "name", ["a via b", "trained via torch and lora", "via torch", "a via server", "a via "]
)
def test_a_name_that_only_looks_like_it_is_left_whole(name):
    assert split_via(name) == (name, "")


@pytest.mark.slow
def test_two_precisions_stay_loaded_side_by_side_and_the_default_is_not_changed(manager, reasoner):
    folder = reasoner("qwen3_vl", "Yes")
    names = [f"{folder} via torch bf16", folder, f"{folder} via torch bf16"]
    assert [answer(manager, name, job()).precision for name in names] == ["bf16", "fp32", "bf16"]
    assert sorted(plan.label for plan in manager.loaded().values()) == ["torch BF16", "torch FP32"]
    others = [plan.label for plan in manager.other_plans(manager.reasoner(str(folder)))]
    assert "torch BF16" in others
    assert "torch FP32" not in others
    with pytest.raises(UserError, match="cannot run on tensorrt"):
        answer(manager, f"{folder} via tensorrt", job())
    with pytest.raises(UserError, match="no precision called 'fp3'"):
        answer(manager, f"{folder} via torch fp3", job())


@pytest.mark.slow
def test_a_local_model_answers_beside_a_server(scripted, reasoner):
    server = scripted()
    manager, folder = served_by(server.url, server.url), reasoner("qwen3_vl", "Here")
    assert answer(manager, f"{folder} via local", job(think=False)).answer == "Here"
    assert not server.sent()
    assert manager.plan(manager.reasoner()).backend == "server"
    assert manager.generator("pocket via local").miniature
