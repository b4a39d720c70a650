import base64
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from cosmos_demo.catalog.generators import NANO_NVFP4
from cosmos_demo.catalog.reasoners import COSMOS3_EDGE, REASON2_2B
from cosmos_demo.engines.defaults import default_generator, default_reasoner
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.planner import pick
from cosmos_demo.engines.zerogpu.duration import (
    ANONYMOUS_QUOTA_SECONDS,
    QUOTA_FACTOR,
    seconds_for,
    seconds_to_make,
)
from cosmos_demo.errors import is_out_of_memory
from cosmos_demo.models.guard.memory import room_for_a_guard
from cosmos_demo.models.plan import fit_together
from cosmos_demo.profiles import ZEROGPU
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe
from tests.support.app_process import app_process
from tests.support.asking import THOUGHT, job, noise_clip, write_ramp
from tests.support.generating import make
from tests.support.scripted_server import Reply
from tests.support.waiting import wait_until

TOKEN = f"a.{base64.urlsafe_b64encode(b'{}').decode()}.c"


def grant(*, idle):
    return Reply(200, {"idle": idle, "nvidiaIndex": 0, "nvidiaUUID": "GPU", "allowToken": "t"})


@pytest.mark.parametrize("has_token", [False, True])
def test_the_defaults_stay_under_the_size_at_which_quota_doubles(has_token):
    hardware = MACHINES["zerogpu"]
    reasoner = default_reasoner(hardware, reason2_opens=has_token).model
    assert reasoner == (REASON2_2B if has_token else COSMOS3_EDGE)
    assert default_generator(hardware, reasoner).model == NANO_NVFP4
    footprints = [pick(each, hardware).footprint for each in (reasoner, NANO_NVFP4)]
    assert fit_together([*footprints, room_for_a_guard(hardware)]) < 42 * 2**30


def test_durations_cover_the_published_times_and_the_defaults_fit_an_anonymous_visitor():
    def making(**options):
        wanted = GenerateOptions("x", **{"mode": "video"} | options)
        return seconds_to_make(make_recipe(wanted, NANO_NVFP4))

    for size, published in [((320, 192), 11.2), ((832, 480), 112), ((1280, 720), 392)]:
        assert published < making(size=size, frames=189, steps=35) < 1.4 * published + 20
    asking = seconds_for(job(noise_clip(times=range(64)), max_tokens=ZEROGPU.max_tokens))
    for seconds in (asking, making(), making(mode="image", preset="quality")):
        assert seconds * QUOTA_FACTOR < ANONYMOUS_QUOTA_SECONDS


def test_the_space_sets_the_allocator_before_torch_is_imported():
    script = """
import os, runpy, sys
from cosmos_demo import cli
cli.main = lambda _: print(os.environ["PYTORCH_CUDA_ALLOC_CONF"], "torch" in sys.modules)
runpy.run_path("space_config/app.py", run_name="__main__")
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "expandable_segments:True False\n"


def test_zerogpus_way_of_running_out_of_memory_is_recognised():
    said = 'NVML_SUCCESS == r INTERNAL ASSERT FAILED at "c10/cuda/CUDACachingAllocator.cpp":1131'
    assert is_out_of_memory(RuntimeError(said))


@pytest.fixture
def scheduler(scripted, tmp_path):
    """ZeroGPU's scheduler, for any process that the test starts."""
    server = scripted()
    for route in ("startup-report", "allow", "release"):
        server.on(f"POST /{route}", Reply(200))
    server.on("POST /schedule", grant(idle=True))
    (tmp_path / "cgroup").write_text("0::/space\n")
    server.variables = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": server.url,
        "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "packed"),
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(tmp_path / "cgroup"),
    }
    return server


@pytest.mark.slow
def test_models_load_on_the_emulated_gpu_and_are_packed_at_launch(scheduler, reasoner):
    script = """
import sys
from cosmos_demo.catalog.generators import POCKET_DRIVE
from cosmos_demo.engines.manager import Manager
from cosmos_demo.settings import Settings
from cosmos_demo.ui.server import running_app
from cosmos_demo.workflows.status import machine_status
manager = Manager()
with running_app(Settings(model=sys.argv[1], generator="pocket", browser=False), manager):
    import spaces.zero.torch
    rows = machine_status(manager, [POCKET_DRIVE], None, (sys.argv[1], "pocket")).models.values()
    print([(row.label, row.loaded) for row in rows], spaces.zero.torch.size())
"""
    command = [sys.executable, "-c", script, reasoner("cosmos3_edge")]
    run = subprocess.run(
        command, env=os.environ | scheduler.variables, capture_output=True, text=True
    )
    models, _, packed = run.stdout.strip().rpartition(" ")
    loaded = [("fake-quant NVFP4", True), ("torch BF16", True), ("torch BF16", True)]
    assert models.endswith(str(loaded)), run.stderr
    assert int(packed) > 10**6
    assert "Triton" not in run.stderr  # Its check would fail here, and every worker inherit that.


@pytest.mark.slow
def test_both_workflows_cross_into_real_workers(scheduler, reasoner, manager, video, tmp_path):
    model = reasoner("qwen3_vl", *THOUGHT)
    with app_process("-m", "tests.support.zerogpu_app", model, **scheduler.variables) as (app, url):
        client = Client(url, verbose=False, analytics_enabled=False, headers={"x-ip-token": TOKEN})

        def ask(media=video, **more):
            return client.predict(
                handle_file(media), "Safe?", max_frames=2, api_name="/ask", **more
            )

        assert "Live" not in [each["props"].get("label") for each in client.config["components"]]
        assert scheduler.sent("POST /startup-report")
        assert not scheduler.sent("POST /schedule")
        first, again = ask(), ask()
        assert (first["answer"], first["cached_tokens"]) == ("**Yes**␣go.", 0)
        assert again["cached_tokens"] > 0
        (worker,) = {int(each["pid"]) for each in scheduler.sent("POST /allow")}
        assert worker != app.pid
        asked = scheduler.sent("POST /schedule")[0]
        assert asked["token"] == TOKEN  # So the visitor's quota pays, and not the Space's.
        assert 40 < int(asked["durationSeconds"]) < ANONYMOUS_QUOTA_SECONDS

        Image.new("RGB", (400, 1)).save(tmp_path / "sliver.png")
        with pytest.raises(AppError, match=r"too narrow for the model\. Crop it"):
            ask(tmp_path / "sliver.png")
        calls = len(scheduler.sent("POST /schedule"))
        (tmp_path / "bad.mp4").write_text("not a video")
        for changes, message in [
            ({"media": tmp_path / "bad.mp4"}, "not a video"),
            ({"model": "Cosmos-Reason2-32B"}, "does not offer"),
            ({"media": write_ramp(tmp_path / "long.mp4", 5), "scan": True}, "at most"),
        ]:
            with pytest.raises(AppError, match=message):
                ask(**changes)
        assert len(scheduler.sent("POST /schedule")) == calls  # None of those cost any quota.

        os.kill(worker, signal.SIGKILL)
        time.sleep(0.5)
        fresh = ask(history=[first])
        assert (fresh["answer"], fresh["cached_tokens"]) == (first["answer"], 0)

        scheduler.on("POST /schedule", grant(idle=False))
        file, _ = client.predict("A red ball.", seed=3, steps=2, api_name="/generate")
        here = make(GenerateWorkflow(manager), "pocket", "A red ball.", seed=3, size=(128, 128))
        assert np.abs(np.asarray(Image.open(file), int) - here.frames[0]).mean() < 3

        scheduler.on("POST /schedule", Reply(429, {"left": 5, "wait": 600}))
        with pytest.raises(AppError, match=r"exceeded your ZeroGPU quota.*5s left"):
            ask()
        scheduler.on("POST /schedule", Reply(429, {"left": 120, "wait": -1}))
        with pytest.raises(AppError, match=r"more GPU time than ZeroGPU allows.*Ask for fewer"):
            ask()
        wait_until(lambda: len(scheduler.sent("POST /release")) == calls + 2)
        client.close()
