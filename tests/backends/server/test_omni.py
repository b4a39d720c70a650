import base64
import io
import json
import threading

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.cli import main
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media import Sound, png_bytes, read_mp4_bytes, write_mp4
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from tests.support.scripted_server import HANG, Reply
from tests.support.serving import served_by

NANO, IMAGES, VIDEOS = "nvidia/Cosmos3-Nano", "POST /v1/images/generations", "POST /v1/videos"
POLL, DELETE = "GET /v1/videos/v1", "DELETE /v1/videos/v1"
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 48, 3), dtype=np.uint8)


def state(status, code=200, **more):
    return Reply(code, {"id": "v1", "status": status, **more})


@pytest.fixture
def omni(scripted, tmp_path):
    server, made = scripted(NANO), tmp_path / "made.mp4"
    frames = ((at / 24, np.full((32, 48, 3), 20 * at, np.uint8)) for at in range(9))
    write_mp4(made, frames, sound=Sound(np.full((2, 18000), 0.1, np.float32), 48000))
    picture = base64.b64encode(png_bytes(PIXELS)).decode()
    server.on(IMAGES, Reply(200, {"data": [{"b64_json": picture}]}))
    server.on(VIDEOS, state("queued"))
    server.on(POLL, state("completed"))
    server.on(f"{POLL}/content", Reply(200, made.read_bytes()))
    server.on(DELETE, Reply(200, {"deleted": True}))
    return server


def make(server, prompt="A kite.", start=(), stop=None, **options):
    results, generate_workflow = [], GenerateWorkflow(served_by(generator=server.url))
    mode = "continue" if start else "video"
    options = GenerateOptions(prompt, **{"mode": mode, "size": (48, 32), "frames": 9} | options)
    list(generate_workflow.generate(GenerateRequest(options, None, start), results.append, stop))
    return results[0]


def test_an_image_from_the_command_has_every_setting_and_needs_no_weights(
    omni, tmp_path, capsys, hub
):
    out = tmp_path / "kite.png"
    flags = ["--size=48x32", "--seed=5", "--steps=7", "--guidance=3", "--shift=2", "--json"]
    assert main(["generate", "A kite.", f"--out={out}", "--server", omni.url, *flags]) == 0
    assert np.array_equal(Image.open(out), PIXELS)
    (sent,) = omni.sent(IMAGES)
    settings = ("size", "seed", "num_inference_steps", "guidance_scale", "flow_shift", "model")
    assert [sent[name] for name in settings] == ["48x32", 5, 7, 3, 2, NANO]
    assert sent["extra_params"]["guardrails"] is True
    assert sent["extra_params"]["use_system_prompt"] is False
    assert "extra_args" not in sent
    record = json.loads(capsys.readouterr().out)
    assert (record["backend"], record["guardrail_ran"]) == ("server", False)
    assert main(["generate", "x", f"--out={out}", "--server", omni.url, "--no-guardrail"]) == 0
    assert omni.sent(IMAGES)[1]["extra_params"]["guardrails"] is False
    assert "made 1 frames of 48×32, not what was asked" in capsys.readouterr().err


def test_a_video_is_a_job_that_is_polled_fetched_and_deleted(omni):
    omni.on(POLL, state("in_progress"), Reply(503), state("completed"))
    result = make(omni, sound=True, fps=24)
    assert result.frames.mean(axis=(1, 2, 3)) == pytest.approx(20 * np.arange(9), abs=3)
    assert result.sound.samples[:, 4000:12000].mean() == pytest.approx(0.1, abs=0.02)
    (sent,) = omni.sent(VIDEOS)
    assert (sent["num_frames"], sent["fps"], sent["generate_sound"]) == ("9", "24", "true")
    assert sent["negative_prompt"] == result.record.recipe.negative_prompt != ""
    assert len(omni.sent(DELETE)) == 1
    assert "server" not in " ".join(result.record.warnings)


def test_a_long_prompt_cannot_be_cut(omni):
    prompt = json.dumps({"subjects": "雨" * 3000}, ensure_ascii=False)
    make(omni, prompt)
    (sent,) = omni.sent(VIDEOS)
    extra = json.loads(sent["extra_params"])
    assert json.loads(sent["prompt"])["subjects"] == json.loads(prompt)["subjects"]
    assert extra["max_sequence_length"] > len(sent["prompt"].encode())
    assert not extra["use_resolution_template"]


@pytest.mark.slow
def test_it_starts_from_the_picture_or_from_the_last_frames_of_a_clip(omni, video):
    make(omni, start=(PIXELS,))
    result = make(omni, start=video)
    picture, clip = (sent["input_reference"] for sent in omni.sent(VIDEOS))
    assert np.array_equal(Image.open(io.BytesIO(picture)), PIXELS)
    frames = read_mp4_bytes(clip)[0]
    assert len(frames) == 5
    assert np.abs(frames.astype(int) - np.stack(result.start)).mean() < 6


def test_stop_cancels_the_job_or_hangs_up(omni):
    stop = threading.Event()
    omni.on(POLL, lambda request: stop.set() or state("in_progress"))
    with pytest.raises(Stopped):
        make(omni, stop=stop)
    assert len(omni.sent(DELETE)) == 1
    stop.clear()
    omni.on(IMAGES, lambda request: stop.set() or HANG)
    with pytest.raises(Stopped):
        make(omni, mode="image", frames=1, stop=stop)
    assert omni.hung_up.wait(5)


@pytest.mark.parametrize(
    ("route", "reply", "message"),
    [
        (POLL, state("failed", 500, error={"message": "CUDA OOM"}), "failed. It said: CUDA OOM"),
        (POLL, state("failed", error={"message": "CUDA OOM"}), "failed. It said: CUDA OOM"),
        (VIDEOS, Reply(400, {"detail": "Input was blocked by guardrails."}), "refused the prompt"),
        (
            POLL,
            state("failed", 400, error={"message": "Guardrail blocked"}),
            "refused the prompt",
        ),
        (VIDEOS, Reply(404), "right kind of server"),
        (VIDEOS, Reply(200, {}), "does not answer as"),
        (f"{POLL}/content", Reply(200, b"not a video"), "does not answer as"),
    ],
)
def test_faults_are_explained(omni, route, reply, message):
    omni.on(route, reply)
    with pytest.raises(UserError, match=message):
        make(omni)


def test_a_fractional_rate_is_sent_as_it_is_and_an_old_servers_refusal_is_explained(omni):
    make(omni, fps=29.97)
    assert omni.sent(VIDEOS)[0]["fps"] == "29.97"
    omni.on(VIDEOS, Reply(422, {"detail": [{"type": "int_parsing", "loc": ["body", "fps"]}]}))
    with pytest.raises(UserError, match=r"only a whole frame rate.*Ask for 30"):
        make(omni, fps=29.97)


def test_a_stored_result_with_no_word_on_the_system_prompt_is_asked_for_as_it_was(omni):
    make(omni, system_prompt=None)
    assert "use_system_prompt" not in json.loads(omni.sent(VIDEOS)[0]["extra_params"])


def test_a_setting_that_it_lacks_is_refused_and_not_ignored(omni):
    with pytest.raises(UserError, match="skip steps"):
        make(omni, approximate=True)


@pytest.mark.slow
def test_one_silent_poll_does_not_cost_the_job(omni, monkeypatch):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_TIMEOUT", "4")
    omni.on(POLL, HANG, state("completed"))
    assert len(make(omni).frames) == 9
