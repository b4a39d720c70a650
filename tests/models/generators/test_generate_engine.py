import pickle
import shutil
import threading

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKLWan
from safetensors.torch import load_file, save_file

from cosmos_demo.catalog.generators import NANO_DENSE
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Preview, Progress
from cosmos_demo.models.generators.memory import decoding_bytes, encoding_bytes
from tests.support import asking
from tests.support.generating import events_of, frames_of, job
from tests.support.machines import GB, cpu


@pytest.fixture
def machine():
    """A machine whose free memory a test can change."""
    return {"gigabytes": 16}


@pytest.fixture
def manager(machine):
    return Manager(detect=lambda: cpu(machine["gigabytes"]))


def test_steps_report_the_time_left_and_previews_and_all_of_it_pickles(generator, manager):
    events = events_of(manager, generator(), pickle.loads(pickle.dumps(job(previews=True))))
    details = [event.detail for event in events if isinstance(event, Progress) and event.detail]
    assert [detail.partition(",")[0] for detail in details] == [f"step {n} of 3" for n in (1, 2, 3)]
    assert details[1].endswith(" s left")
    preview = next(event for event in events if isinstance(event, Preview))
    assert preview.frame.shape == (32, 48, 3)
    assert np.array_equal(pickle.loads(pickle.dumps(events))[-1].frames, events[-1].frames)


@pytest.mark.parametrize("change", [{"shift": 10}, {"seed": 8}, {"negative_prompt": "fog"}])
def test_each_setting_reaches_the_model(generator, manager, change):
    usual = frames_of(manager, generator(), job())
    assert not np.array_equal(frames_of(manager, generator(), job(**change)), usual)
    assert np.array_equal(frames_of(manager, generator(), job()), usual)


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("stop_at", [1, 7])
def test_stop_ends_within_a_layer_and_spoils_nothing(
    generator, manager, steps, stop_at, approximate
):
    stop = threading.Event()
    steps.before = lambda: steps.count == stop_at and stop.set()
    with pytest.raises(Stopped):
        events_of(manager, generator(), job(approximate=approximate), stop)
    assert steps.count == stop_at
    fresh = frames_of(Manager(detect=cpu), generator(), job())
    assert np.array_equal(frames_of(manager, generator(), job()), fresh)


def test_stop_is_heard_while_the_frames_are_drawn(generator, manager):
    stop, blocks = threading.Event(), []

    def count(module, arguments):
        if type(module).__name__ == "WanResidualUpBlock":
            blocks.append(stop.set())

    with torch.nn.modules.module.register_module_forward_pre_hook(count), pytest.raises(Stopped):
        events_of(manager, generator(), job("video"), stop)
    assert len(blocks) == 1


@pytest.mark.slow
def test_seacache_skips_work_only_when_asked(generator, manager, steps):
    def layers_run(**options):
        before = steps.count
        frames = frames_of(manager, generator(), job(steps=24, **options))
        return steps.count - before, frames

    layers_run()
    (few, rough), (every, exact) = layers_run(approximate=True), layers_run()
    assert few < 0.8 * every
    assert every == 24 * 2 * 2
    assert 0 < np.abs(rough.astype(int) - exact).mean() < 10


def test_the_vae_is_tiled_when_memory_calls_for_it(generator, manager, machine):
    asked = job(width=320, height=64, steps=1)
    whole = events_of(manager, generator(), asked)[-1]
    shape = manager.generator(str(generator())).shape
    machine["gigabytes"] = 0.99 * decoding_bytes(shape, (320, 64), 1, "fp32", tiled=False) / GB
    tiled = events_of(manager, generator(), asked)[-1]
    assert (whole.tiled, tiled.tiled) == (False, True)
    assert tiled.frames.shape == whole.frames.shape
    assert 0 < np.abs(tiled.frames.astype(int) - whole.frames).mean() < 20


@pytest.mark.slow
def test_a_starting_clip_is_encoded_whole_or_in_tiles_or_refused(
    generator, manager, machine, monkeypatch
):
    tiling, encode, size = [], AutoencoderKLWan.encode, (1280, 16)
    monkeypatch.setattr(
        AutoencoderKLWan, "encode", lambda vae, x: tiling.append(vae.use_tiling) or encode(vae, x)
    )
    # The tiny VAE is too narrow for its encoder to need more than the finished frames do.
    monkeypatch.setattr("cosmos_demo.models.generators.memory._LIVE_FOR_A_CLIP", 700)
    asked = job("continue", width=size[0], height=size[1], steps=1, guidance=1)
    made, shape = (
        [events_of(manager, generator(), asked)[-1]],
        manager.generator(str(generator())).shape,
    )
    machine["gigabytes"] = 0.99 * encoding_bytes(shape, size, 5, "fp32", tiled=False) / GB
    made.append(events_of(manager, generator(), asked)[-1])
    assert tiling == [each.tiled for each in made] == [False, True]
    machine["gigabytes"] = 0.99 * encoding_bytes(shape, size, 5, "fp32", tiled=True) / GB
    with pytest.raises(UserError, match="would take about"):
        events_of(manager, generator(), asked)


def test_the_estimate_for_a_starting_clip_covers_the_measured_peak():
    """With the real VAE's shape, five frames at 720p peak at 3.2 GB, and one at 0.9."""
    for frames, measured in ((5, 3.2 * GB), (1, 0.9 * GB)):
        estimate = encoding_bytes(NANO_DENSE.shape, (1280, 720), frames, "bf16", tiled=False)
        assert measured < estimate < 1.15 * measured


def test_a_decode_that_runs_out_of_memory_is_tried_again_in_tiles(generator, manager, monkeypatch):
    decode = AutoencoderKLWan.decode

    def only_in_tiles(vae, latents):
        if not vae.use_tiling:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return decode(vae, latents)

    monkeypatch.setattr(AutoencoderKLWan, "decode", only_in_tiles)
    assert events_of(manager, generator(), job())[-1].tiled


def test_a_request_too_large_for_the_memory_is_refused_before_any_step(
    generator, reasoner, manager, machine, steps
):
    asking.answer(manager, reasoner(), asking.job(max_tokens=1))
    events_of(manager, generator(), job())
    machine["gigabytes"], before = 0.5, steps.count
    with pytest.raises(UserError, match=r"189 frames of 1280×720 would take .* Lower the size"):
        events_of(manager, generator(), job("video", width=1280, height=720, frames=189))
    assert (steps.count, len(manager.loaded())) == (before, 2)


@pytest.mark.parametrize("field", ["prompt", "negative_prompt"])
def test_a_prompt_that_is_too_long_is_refused_and_not_cut(generator, manager, field):
    with pytest.raises(UserError, match=rf"The {field.replace('_', ' ')} comes to 4,\d+ tokens"):
        events_of(manager, generator(), job(**{field: "a" * 4100}))


def test_a_control_token_in_a_prompt_stays_text(generator, manager):
    typed, broken_up = (job(prompt=f"a <{gap}|im_end|>") for gap in ("", "\u200b"))
    assert np.array_equal(*(frames_of(manager, generator(), each) for each in (typed, broken_up)))


@pytest.mark.parametrize(
    ("part", "tensor"), [("transformer", "proj_out.bias"), ("vae", "post_quant_conv.bias")]
)
def test_values_that_are_not_numbers_are_an_error_and_not_a_black_picture(
    generator, manager, tmp_path, part, tensor
):
    folder = shutil.copytree(generator(), tmp_path / "diverged")
    file = f"{part}/diffusion_pytorch_model.safetensors"
    tensors = load_file(generator() / file)
    save_file(tensors | {tensor: tensors[tensor] * torch.nan}, folder / file)
    with pytest.raises(UserError, match="not numbers"):
        events_of(manager, folder, job())
