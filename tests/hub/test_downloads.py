import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, try_to_load_from_cache

from cosmos_demo.catalog import reasoners
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.hub.errors import explained
from cosmos_demo.run import PageStop, RunContext
from cosmos_demo.units import format_bytes
from tests.support.asking import answer, events_of, job
from tests.support.machines import cpu, gpu
from tests.support.waiting import wait_until

EDGE, REASON2 = reasoners.COSMOS3_EDGE.id, reasoners.REASON2_2B.id


def roomy():
    return Manager(detect=lambda: cpu(64))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repo_id", "architecture"), [(EDGE, "cosmos3_edge"), ("someone/fine-tune", "cosmos3_omni")]
)
def test_only_the_reasoners_files_are_fetched_with_their_size_first(
    hub, reasoner, repo_id, architecture
):
    hub.publish(repo_id, reasoner(architecture))
    files = hub.repos[repo_id]
    files |= {"assets/demo.mp4": b"v", "pytorch_model.bin": b"p", "modeling.py": b"c"}
    manager = roomy()
    announced = manager.files(manager.reasoner(repo_id)).download_bytes()
    before = len(hub.downloaded)
    events = events_of(manager, repo_id, job())

    assert files.keys() - set(hub.downloaded) == {
        "assets/demo.mp4",
        "model_index.json",
        "modeling.py",
        "pytorch_model.bin",
        "transformer/diffusion_pytorch_model-00002-of-00002.safetensors",
        "vae/diffusion_pytorch_model.safetensors",
    }
    assert announced == sum(len(files[name]) for name in hub.downloaded[before:])
    shown = [e for e in events if isinstance(e, Progress) and e.stage.startswith("Downloading")]
    assert (shown[0].fraction, shown[0].detail) == (0, f"0 bytes of {format_bytes(announced)}")
    assert shown[-1].fraction == 1
    assert events[-1].model == repo_id
    assert events[-1].draft.tokens == answer(manager, reasoner(architecture), job()).draft.tokens


@pytest.mark.slow
@pytest.mark.parametrize("repo_id", [EDGE, "someone/fine-tune"])
def test_a_downloaded_model_works_with_the_hub_gone(hub, reasoner, repo_id):
    hub.publish(repo_id, reasoner("cosmos3_edge"))
    online = answer(roomy(), repo_id, job())
    hub.close()
    assert answer(roomy(), repo_id, job()).draft.tokens == online.draft.tokens


@pytest.mark.slow
def test_a_fine_tune_that_was_pushed_to_is_fetched_again(hub, reasoner):
    for word in ("Old", "New"):
        hub.publish("someone/fine-tune", reasoner("qwen3_vl", word))
        assert answer(roomy(), "someone/fine-tune", job()).answer == word


@pytest.mark.parametrize(
    ("token", "message"),
    [
        (None, "gated, and no Hugging Face token was found.*hf auth login"),
        ("hf_outsider", f"not been given access.*huggingface.co/{REASON2}"),
        ("hf_expired", "did not accept your token.*settings/tokens"),
    ],
)
def test_each_refusal_of_a_gated_model_has_its_own_next_step(
    hub, reasoner, monkeypatch, token, message
):
    hub.publish(REASON2, reasoner(), opened_by="hf_member")
    hub.accounts.add("hf_outsider")
    monkeypatch.setenv("HF_TOKEN", token or "")
    manager = roomy()
    with pytest.raises(UserError, match=message):
        answer(manager, REASON2, job())
    monkeypatch.setenv("HF_TOKEN", "hf_member")
    assert answer(manager, REASON2, job()).model == REASON2


@pytest.mark.parametrize(
    ("token", "expected"), [("", EDGE), ("hf_outsider", EDGE), ("hf_member", REASON2)]
)
def test_a_gpu_gets_reason2_only_if_the_token_opens_it(hub, reasoner, monkeypatch, token, expected):
    hub.publish(REASON2, reasoner(), opened_by="hf_member")
    hub.accounts.add("hf_outsider")
    monkeypatch.setenv("HF_TOKEN", token)
    assert Manager(detect=lambda: gpu(24)).reasoner().id == expected


def test_no_network_offline_mode_and_an_outage_are_told_apart(hub, monkeypatch):
    hub.status = 503
    with pytest.raises(UserError, match="busy or down"):
        answer(roomy(), EDGE, job())
    hub.close()
    with pytest.raises(UserError, match=r"cannot be reached.*Check the network"):
        answer(roomy(), EDGE, job())
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set"):
        answer(roomy(), EDGE, job())


@pytest.mark.parametrize(
    ("name", "message"),
    [("someone/typo", "no such model"), ("/no/such/folder", "neither a folder nor a model id")],
)
def test_a_name_that_is_nothing_is_refused(hub, name, message):
    with pytest.raises(UserError, match=message):
        roomy().reasoner(name)


def test_a_listed_model_that_the_hub_lacks_is_not_taken_for_a_typo(hub):
    with pytest.raises(UserError, match=f"{hub.url} does not offer {EDGE}") as refusal:
        answer(roomy(), EDGE, job())
    assert "spelling" not in str(refusal.value)


def test_a_full_disk_is_noticed_before_the_weights_are_fetched(hub, reasoner, monkeypatch):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50_000))
    with pytest.raises(UserError, match=r"too full.*needed, 50 kB free.*HF_HOME"):
        answer(roomy(), EDGE, job())
    assert not any(name.endswith(".safetensors") for name in hub.downloaded)


def test_a_model_that_cannot_fit_is_refused_before_any_download(hub):
    with pytest.raises(UserError, match="Cosmos-Reason2-32B cannot run here"):
        answer(Manager(detect=cpu), "Cosmos-Reason2-32B", job())
    assert hub.requests == 0


@pytest.mark.slow
def test_a_stopped_download_keeps_its_whole_files(hub, reasoner):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    stop = threading.Event()
    hub.before_download = lambda name: name.startswith("vision_encoder") and stop.set()
    with pytest.raises(Stopped):
        events_of(roomy(), EDGE, job(), stop)
    assert not any(name.startswith("transformer") for name in hub.downloaded)
    assert answer(roomy(), EDGE, job()).new_tokens > 0
    assert hub.downloaded.count("tokenizer.json") == 1


def stop_during_a_stall(hub, hook, place):
    """Ask for a model, and stop once the Hub has stalled on `place`. Gives the end of the stall."""
    stop, over, waited_out = threading.Event(), threading.Event(), []

    def stall(path):
        if place in path and not stop.is_set():
            stop.set()
            waited_out.append(not over.wait(9))

    setattr(hub, hook, stall)
    with pytest.raises(Stopped):
        events_of(roomy(), EDGE, job(), stop)
    assert not waited_out
    return over


def downloads_running():
    return [each for each in threading.enumerate() if each.name == "cosmos-demo-download"]


@pytest.mark.parametrize(
    ("hook", "place"),
    [
        ("before_request", "/tree/"),
        ("before_download", "config.json"),
        ("before_download", "vision_encoder"),
        ("halfway", "vision_encoder"),
    ],
)
def test_stop_does_not_wait_for_a_stalled_hub_and_the_next_try_works(hub, reasoner, hook, place):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    stop_during_a_stall(hub, hook, place).set()
    wait_until(lambda: not downloads_running())
    assert not any(name.startswith("transformer") for name in hub.downloaded)
    assert answer(roomy(), EDGE, job()).new_tokens > 0


def test_stop_ends_a_stalled_xet_transfer(hub, reasoner, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    hub.xet = True
    over = stop_during_a_stall(hub, "before_request", "/xet/")
    wait_until(lambda: not downloads_running())
    over.set()


def test_what_a_killed_download_left_is_cleared_but_a_running_one_is_not(hub, reasoner):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    cache, stop = Path(constants.HF_HUB_CACHE), threading.Event()
    over = stop_during_a_stall(hub, "halfway", "vision_encoder")
    [running] = cache.rglob("*.incomplete")
    (killed := running.with_name("other.1234.incomplete")).touch()

    def stop_once_downloading(event):
        if event.stage.startswith("Downloading"):
            stop.set()

    manager = roomy()
    with pytest.raises(Stopped):
        manager.files(manager.reasoner(EDGE)).fetch(RunContext(stop_once_downloading, stop))
    assert (running.exists(), killed.exists()) == (True, False)
    over.set()


def test_a_download_can_be_found_offline_by_other_libraries(hub, reasoner):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    manager = roomy()
    folder = manager.files(manager.reasoner(EDGE)).fetch(RunContext())
    assert try_to_load_from_cache(EDGE, "config.json") == str(folder / "config.json")


def test_a_page_that_is_closed_lets_its_download_finish(hub, reasoner):
    hub.publish(EDGE, reasoner("cosmos3_edge"))
    manager, left = roomy(), PageStop()
    hub.before_download = lambda name: name.startswith("vision_encoder") and left.set()
    with pytest.raises(Stopped):
        events_of(manager, EDGE, job(), left)
    assert (bool(manager.files(manager.reasoner(EDGE)).find()), manager.loaded()) == (True, {})


@pytest.mark.parametrize(
    ("cause", "message"), [("CAS Client Error", "cannot be reached"), ("No space left", "too full")]
)
def test_a_failure_of_xet_is_explained_too(cause, message):
    with pytest.raises(UserError, match=message), explained(EDGE):
        raise RuntimeError(f"Task error: {cause}")
