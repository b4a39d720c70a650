import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.manager import Manager
from cosmos_demo.quant import load_transformer
from cosmos_demo.run import RunContext
from tests.support.generating import events_of, frames_of, job, run_stock
from tests.support.machines import cpu
from tests.support.tiny_generators import stock_pipeline

MODES = ("image", "video", "animate", "continue")


def bf16_manager(gigabytes=8):
    return Manager(detect=lambda: cpu(gigabytes, bf16=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "gigabytes"),
    [({}, 8), ({"kind": "edge"}, 8), ({"packed": True}, 8), ({"packed": True}, 64)],
    ids=["nano", "edge", "packed", "unpacked"],
)
def test_every_mode_gives_stocks_pixels_with_the_cache_cold_and_warm(generator, options, gigabytes):
    folder, manager = generator(**options), bf16_manager(gigabytes)
    parts = {"transformer": load_transformer(folder)} if options.get("packed") else {}
    stock = stock_pipeline(folder, **parts)
    expected = {mode: run_stock(stock, job(mode))[0] for mode in MODES}
    for mode in (*MODES, "image"):
        assert np.array_equal(frames_of(manager, folder, job(mode)), expected[mode]), mode
    assert len({frames.tobytes() for frames in expected.values()}) == len(MODES)
    assert [plan.unpacked for plan in manager.loaded().values()] == [gigabytes == 64]


@pytest.mark.slow
def test_sound_is_stocks_too_and_as_long_as_the_video(generator):
    folder, asked = generator(sound=True), job("video", sound=True)
    frames, sound = run_stock(stock_pipeline(folder), asked)
    made = events_of(bf16_manager(), folder, asked)[-1]
    assert np.array_equal(made.frames, frames)
    assert made.sound.samples.shape == (2, made.sound.rate * 9 // 24)
    assert np.array_equal(made.sound.samples, sound.float()[:, : made.sound.samples.shape[1]])


def test_the_system_prompt_is_off_when_the_recipe_says_so(generator):
    folder, manager = generator(), bf16_manager()
    without = frames_of(manager, folder, job(system_prompt=False))
    stock = run_stock(stock_pipeline(folder), job(), use_system_prompt=False)[0]
    assert np.array_equal(without, stock)
    assert not np.array_equal(without, frames_of(manager, folder, job()))


@pytest.mark.slow
def test_a_json_prompt_is_respelled_and_gets_no_sentences_added(generator):
    prompt = {"subjects": [{"description": "un cerf-volant doré"}]}
    plain = {"add_resolution_template": False, "add_duration_template": False}
    stock = stock_pipeline(generator())
    expected, _ = run_stock(stock, job("video", prompt=json.dumps(prompt)), **plain)
    typed = job("video", prompt=json.dumps(prompt, indent=2, ensure_ascii=False))
    assert np.array_equal(frames_of(bf16_manager(), generator(), typed), expected)


def test_previews_do_not_change_the_result(generator, manager):
    watched = frames_of(manager, generator(), job("video", previews=True))
    assert np.array_equal(watched, frames_of(manager, generator(), job("video")))


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
def test_a_gpu_gives_stocks_pixels(generator, mode):
    folder = generator(packed=True)
    if detect_hardware().gpu.capability < (8, 0):
        pytest.skip("the stock recipe is BF16")
    stock = stock_pipeline(folder, transformer=load_transformer(folder)).to("cuda")
    frames = frames_of(Manager(), folder, job(mode))
    assert np.abs(frames.astype(int) - run_stock(stock, job(mode))[0]).max() <= 2


@pytest.mark.gpu
def test_text_weights_that_only_visit_the_gpu_give_the_same_pixels(generator):
    from cosmos_demo.models.generators.loaded import load_generator
    from cosmos_demo.models.loaded import LoadRequest

    folder, manager = generator(packed=True), Manager()
    model, hardware = manager.generator(str(folder)), detect_hardware()
    tight = replace(manager.plan(model), offloaded=True, unpacked=False)
    events = []
    engine = load_generator(model, LoadRequest(folder, tight, hardware, lambda _: 10**9))
    engine.run(job(), RunContext(events.append))
    assert engine.pipeline.transformer.layers[0].mlp.up_proj.codes.device == torch.device("cpu")
    assert np.array_equal(events[-1].frames, frames_of(manager, folder, job()))
