"""With no GPU, Cosmos is the default where it is usable, and sees what it can read in time."""

import time
from dataclasses import astuple, replace

import pytest

from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2_2B, STAND_IN
from cosmos_demo.engines import cpu_speed
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import pick
from cosmos_demo.errors import UserError
from cosmos_demo.events import Note, Sampled
from cosmos_demo.media import write_png
from cosmos_demo.models.plan import BuildStatus
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.asking import noise_clip
from tests.support.machines import laptop


@pytest.fixture
def hub(hub, reasoner):
    hub.publish(COSMOS3_EDGE.id, reasoner("cosmos3_edge"))
    hub.publish(REASON2_2B.id, reasoner(), opened_by="good")
    return hub


def default(machine, **options):
    return Manager(detect=lambda: machine, **options).names.default_reasoner()


@pytest.mark.parametrize(
    ("machine", "token", "model", "reason", "offered"),
    [
        (laptop(), "good", REASON2_2B, "fast enough", None),
        (laptop(5), "good", REASON2_2B, "fast enough", None),
        (laptop(), "", COSMOS3_EDGE, "fast enough", None),
        (laptop(times_as_fast=0.5), "good", STAND_IN, "would be slow", COSMOS3_EDGE),
        (laptop(2.5), "good", STAND_IN, "no Cosmos model fits", None),
    ],
)
def test_the_default_follows_access_memory_and_speed(
    hub, monkeypatch, machine, token, model, reason, offered
):
    monkeypatch.setenv("HF_TOKEN", token)
    found = default(machine)
    assert (found.model, reason in found.reason, found.alternative) == (model, True, offered)
    assert hub.downloaded == []


def test_the_backend_that_is_named_is_the_one_that_is_predicted(hub):
    assert default(laptop(32), backend="torch").model == STAND_IN
    assert default(laptop(32, 4), backend="torch").model == COSMOS3_EDGE


def test_a_hub_that_refuses_or_never_answers_leaves_the_stand_in(hub, monkeypatch):
    hub.status = 403
    found = default(laptop())
    assert (found.model, found.alternative) == (STAND_IN, COSMOS3_EDGE)
    assert "cannot be downloaded: the Hugging Face Hub refused it" in found.reason
    monkeypatch.setattr("cosmos_demo.engines.names._SECONDS_TO_ASK", 0.1)
    hub.status, hub.before_request = None, lambda path: hub.closing.wait()
    assert "cannot be reached" in default(laptop()).reason


@pytest.mark.slow
@pytest.mark.usefixtures("short_onnx_check")
def test_a_default_whose_download_fails_is_replaced_and_a_named_model_is_not(hub, reasoner, video):
    hub.publish(STAND_IN.id, reasoner())
    del hub.repos[COSMOS3_EDGE.id]["vision_encoder/model.safetensors"]
    workflow, asked = AskWorkflow(Manager(detect=laptop)), AskRequest(video, "What?")
    with pytest.raises(UserError, match="is missing"):
        list(workflow.ask(replace(asked, options=AskOptions("Cosmos3-Edge"))))
    assert workflow.manager.reasoner() == COSMOS3_EDGE
    events = workflow.ask(asked)
    note = next(event for event in events if isinstance(event, Note))
    assert note.text.endswith("So SmolVLM2-500M answers instead.")
    assert len(next(e for e in events if isinstance(e, Sampled)).clip.frames) == 8


def seen(machine, media, model="Cosmos-Reason2-2B", **options):
    workflow = AskWorkflow(Manager(detect=lambda: machine))
    *_, sampled = workflow.sample(media, AskOptions(model, **options), None)
    frames = sampled.clip.frames
    return len(frames), sum(frame.shape[0] * frame.shape[1] for frame in frames) / 1024


def test_the_budget_fits_the_cpu_and_the_user_can_raise_it(video, tmp_path):
    budget = Manager(detect=laptop).clip_budget(REASON2_2B)
    assert (budget.frames, budget.tokens, budget.seconds < 30) == (6, 384, True)
    # Two frames share each token.
    assert seen(laptop(), video) == (6, pytest.approx(768, rel=0.03))
    assert seen(laptop(), video, "Cosmos3-Edge") == (4, pytest.approx(256, rel=0.03))
    assert seen(laptop(), video, max_frames=8) == (8, pytest.approx(1024, rel=0.03))
    assert seen(laptop(), video, clip_tokens=400) == (6, pytest.approx(800, rel=0.03))
    assert seen(laptop(times_as_fast=3), video)[0] == 16
    assert not Manager(detect=lambda: laptop(32, 20)).clip_budget(REASON2_2B).reduced
    write_png(picture := tmp_path / "large.png", noise_clip(size=(900, 1200)).frames[0])
    assert seen(laptop(), picture) == (1, pytest.approx(384, rel=0.03))


@pytest.mark.parametrize(
    ("model", "message"), [("SmolVLM2-500M", "one fixed size"), ("Cosmos3-Edge", "at most 8,192")]
)
def test_a_budget_that_the_model_cannot_take_is_refused(video, model, message):
    with pytest.raises(UserError, match=message):
        seen(laptop(), video, model, clip_tokens=9000)


@pytest.mark.slow
def test_a_measurement_is_reused_and_a_busy_one_never_lowers_it(monkeypatch):
    measured, now = cpu_speed._best_speed.__wrapped__, time.time()
    first = measured()
    assert all(1e7 < rate < 1e14 for rate in astuple(first))
    slower = replace(first, flops=1.0, bandwidth=2 * first.bandwidth)
    monkeypatch.setattr(cpu_speed, "measure", lambda: slower)
    assert measured() == first
    monkeypatch.setattr(time, "time", lambda: now + 7200)
    assert measured() == replace(first, bandwidth=slower.bandwidth)


def test_every_plan_on_a_cpu_gets_a_budget_that_it_can_read():
    for machine, options in (
        (laptop(9), {"precision": "bf16"}),
        (laptop(), {"precision": "fp8"}),
        (MACHINES["macbook"], {"backend": "onnx"}),
    ):
        budget = Manager(detect=lambda m=machine: m, **options).clip_budget(COSMOS3_EDGE)
        assert budget.tokens <= 384, options


def test_an_offline_mac_gets_the_stand_in(hub):
    assert default(MACHINES["macbook"]).model == COSMOS3_EDGE
    hub.status = 503
    found = default(MACHINES["macbook"])
    assert (found.model, found.alternative) == (STAND_IN, COSMOS3_EDGE)


def test_a_batchs_stand_in_stays_when_memory_comes_free(hub):
    free = [2.5]
    manager = Manager(detect=lambda: laptop(free[0]))
    assert manager.reasoner() == STAND_IN
    manager.names.keep_default()
    free[0] = 16
    assert manager.reasoner() == STAND_IN


def test_with_no_room_for_torch_a_failed_conversion_is_the_reason_given():
    failed = {"onnx int8": BuildStatus("failed", "The disk is full.")}
    with pytest.raises(UserError, match=r"Cosmos3-Edge cannot run here\. The disk is full"):
        pick(COSMOS3_EDGE, laptop(4.6), builds=failed)
