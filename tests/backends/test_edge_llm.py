import json
import os
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from cosmos_demo.backends.edge_llm.installation import find_edge_llm
from cosmos_demo.backends.edge_llm.process import Process
from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2_2B, STAND_IN
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import Overrides, pick
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Note, Progress
from cosmos_demo.hardware import EdgeLlm, Hardware
from cosmos_demo.media import Clip
from cosmos_demo.settings import home
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.asking import events_of, job
from tests.support.machines import gpu
from tests.support.serving import free_port, served_by
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WHEEL = Path(sys.prefix) / "edge-llm"


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """An environment with NVIDIA's wheel in it."""
    if not WHEEL.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` fetches the wheel.")
    stage = tmp_path / "edge env"
    (stage / "bin").mkdir(parents=True)
    monkeypatch.setenv("EDGE_LLM_STAGE", str(stage))
    (stage / "sitecustomize.py").write_text("import edge_llm_native\nedge_llm_native.install()\n")
    python = f'PYTHONPATH="{stage}:{WHEEL}:{ROOT}/tests/support" exec "{sys.executable}"'
    for name, line in {
        "python": f'{python} "$@"',
        "tensorrt-edgellm-serve": f'{python} -c "import edge_llm_native as n; n.serve()" "$@"',
    }.items():
        (stage / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        (stage / "bin" / name).chmod(0o755)
    yield stage
    wait_until(lambda: not any(map(is_alive, recorded(stage, "starts"))))


def jetson_with(stage) -> Hardware:
    board = gpu(60, (8, 7), "Jetson AGX Orin")
    board = replace(board, gpu=replace(board.gpu, device="cpu"))
    return replace(board, jetson=True, edge_llm=find_edge_llm(str(stage)))


@pytest.fixture
def jetson(stage):
    with closing(Manager(detect=lambda: jetson_with(stage))) as manager:
        yield manager


def recorded(stage, name):
    file = stage / f"{name}.jsonl"
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


def is_alive(start):
    try:
        return psutil.Process(start["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def notes(events):
    return " ".join(each.text for each in events if isinstance(each, Note))


def test_it_is_first_on_a_jetson_and_elsewhere_only_when_asked_for():
    orin, card = MACHINES["agx-orin"], replace(gpu(24), edge_llm=EdgeLlm("serve", "0.11"))
    assert [pick(row, orin).backend for row in (REASON2_2B, COSMOS3_EDGE, STAND_IN)] == [
        "edge-llm",
        "edge-llm",
        "torch",
    ]
    assert pick(REASON2_2B, card).backend == "torch"
    assert pick(REASON2_2B, card, Overrides("edge-llm")).footprint.resident > 7e9
    with pytest.raises(UserError, match="not installed"):
        pick(REASON2_2B, gpu(24), Overrides("edge-llm"))


def test_an_installation_that_does_not_suit_says_why(stage, tmp_path):
    assert "no tensorrt-edgellm-serve there" in find_edge_llm(str(tmp_path)).problem
    assert find_edge_llm(str(stage / "bin" / "tensorrt-edgellm-serve")).version == "0.11.0"
    (stage / "unsupported").touch()
    with pytest.raises(UserError, match="No payload matches JetPack 6"):
        pick(REASON2_2B, jetson_with(stage), Overrides("edge-llm"))


def test_it_is_built_checked_used_restarted_and_ended(stage, jetson, reasoner):
    source = (WHEEL / "experimental/builder/cli.py").read_text()
    assert '"Building %s engines for' in source
    assert '"Building component %s"' in source
    (stage / "hold-visual").touch()
    model, events = jetson.reasoner(str(reasoner())), []
    for event in jetson.run(model, job(None, "Safe?")):
        events.append(event)
        if isinstance(event, Progress) and "visual, 2 of 2" in event.detail:
            (stage / "hold-visual").unlink(missing_ok=True)
    assert (event.backend, event.reasoning, event.answer) == (
        "edge-llm",
        "A ball falls.",
        "It drops.",
    )
    (start,) = recorded(stage, "starts")
    sockets = psutil.Process(start["pid"]).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    checked = len(recorded(stage, "videos"))
    assert checked == 4
    assert jetson.loaded()[model.key].footprint.resident > 10**9

    with pytest.raises(UserError, match="too little context"):
        list(jetson.run(model, job(None, "lengthy")))
    assert is_alive(start)

    events = []
    with pytest.raises(UserError, match=r"stopped working.*SIGABRT"):
        events.extend(jetson.run(model, job(None, "crash")))
    assert (events[-1].reasoning, events[-1].finish) == ("A ball falls.", "failed")
    events = list(jetson.run(model, job(None, "Safe?")))
    assert "started again" in notes(events)
    assert events[-1].answer == "It drops."
    assert len(recorded(stage, "videos")) == checked  # The verdict was remembered.

    list(jetson.unload(model, threading.Event()))
    assert not any(map(is_alive, recorded(stage, "starts")))


@pytest.mark.parametrize(
    ("fault", "reason", "remembered"),
    [("drifting", "it said “A cat.”", True), ("broken", "builder ran out of memory", False)],
)
def test_one_that_fails_steps_down_with_the_reason(
    stage, jetson, reasoner, fault, reason, remembered
):
    (stage / fault).touch()
    events = events_of(jetson, reasoner(), job())
    assert events[-1].backend == "torch"
    assert reason in notes(events)
    restarted = Manager(detect=jetson.detect)
    backend = restarted.plan(restarted.reasoner(str(reasoner()))).backend
    assert backend == ("torch" if remembered else "edge-llm")


def test_stop_during_the_build_ends_it(stage, jetson, reasoner):
    (stage / "hold-llm").touch()
    stop = threading.Event()
    with pytest.raises(Stopped):
        for event in jetson.run(jetson.reasoner(str(reasoner())), job(), stop):
            if event.stage.startswith("Building"):
                stop.set()
    assert not is_alive(recorded(stage, "starts")[0])
    assert not list(home().rglob(".building-*"))


@pytest.mark.parametrize("supervisor_too", [False, True])
def test_killing_the_app_leaves_no_server(stage, supervisor_too):
    (stage / "hold-llm").touch()
    script = (
        "import sys, time; from cosmos_demo.catalog.reasoners import REASON2_2B as model;"
        "from cosmos_demo.backends.edge_llm.process import EdgeLlm, Process;"
        "held = Process(EdgeLlm(sys.argv[1]), model, '.'); time.sleep(100)"
    )
    command = [sys.executable, "-c", script, stage / "bin" / "tensorrt-edgellm-serve"]
    with subprocess.Popen(command) as app:
        wait_until(lambda: recorded(stage, "starts"))
        supervisor, *_ = family = psutil.Process(app.pid).children(recursive=True)
        if supervisor_too:
            supervisor.kill()
        app.kill()
    wait_until(lambda: not any(is_alive({"pid": each.pid}) for each in family))


def test_nvidias_http_layer_takes_our_requests_and_keeps_every_frame(
    stage, video, reasoner, monkeypatch
):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "k")
    port = free_port()
    flags = [f"--port={port}", "--host=127.0.0.1", "--api-key=k", "--reasoning-parser=qwen3"]
    flags += ["--max-input-len=4096", "--max-kv-cache-capacity=8192"]
    flags += ["--served-model-name=my-reason2"]
    with subprocess.Popen([stage / "bin" / "tensorrt-edgellm-serve", reasoner(), *flags]) as server:
        try:
            manager = served_by(f"127.0.0.1:{port}", pauses=(0.2,) * 200)
            request = AskRequest(video, "Safe?", AskOptions(think=False))
            *_, direct = AskWorkflow(manager).ask(request)
            frames = [np.full((64, 96, 3), 30 * number, np.uint8) for number in range(7)]
            times = [0.37 * number for number in range(7)]
            *_, thought = manager.run(manager.reasoner(), job(Clip(frames, times, 2.6), "Safe?"))
        finally:
            server.kill()
    assert (thought.device, thought.reasoning) == ("TensorRT Edge-LLM", "A ball falls.")
    real, drawn = recorded(stage, "videos")
    assert real["times"][: len(direct.frame_times)] == pytest.approx(direct.frame_times, abs=0.05)
    assert drawn["times"][:7] == pytest.approx(times, abs=0.005)
    assert drawn["shades"] == pytest.approx([0, 30, 60, 90, 120, 150, 180, 180], abs=3)


@pytest.mark.parametrize("script", ["exit 1", "exec sleep 30"])
def test_ending_signals_a_group_only_while_its_leader_holds_the_pid(tmp_path, monkeypatch, script):
    (command := tmp_path / "serve").write_text(f"#!/bin/sh\n{script}\n")
    command.chmod(0o755)
    process = Process(EdgeLlm(str(command), "0.11"), REASON2_2B, tmp_path)
    kill, leader_was_held = os.killpg, []

    def watched(group, number):
        leader_was_held.append(group in [child.pid for child in psutil.Process().children()])
        if leader_was_held[-1]:
            kill(group, number)

    monkeypatch.setattr(os, "killpg", watched)
    if script == "exit 1":
        wait_until(lambda: not process.is_running())
    process.end()
    process.end()
    assert leader_was_held == [True]
    assert not process.is_running()
