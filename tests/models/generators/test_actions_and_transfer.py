"""The action modes and transfer, against diffusers' own pipelines."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import Cosmos3OmniModularPipeline, SeaCacheConfig, UniPCMultistepScheduler
from diffusers.pipelines.cosmos import pipeline_cosmos3_omni as stock_module
from diffusers.video_processor import VideoProcessor
from PIL import Image

from cosmos_demo.catalog.actions import CANVASES, DOMAINS, VIEWS, canvas_for
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Preview, Progress
from cosmos_demo.models.generators.fit import JobFit
from tests.support.generating import (
    HEADS,
    ROWS,
    SMALL,
    action_job,
    events_of,
    noise_frames,
    transfer_job,
)
from tests.support.machines import cpu
from tests.support.tiny_generators import stock_pipeline


def shifted(scheduler):
    settings = {"flow_shift": float(SMALL.shift), "use_karras_sigmas": False}
    return UniPCMultistepScheduler.from_config(scheduler.config, **settings)


def stock_chunk(stock, recipe, pictures, noise, rows=None):
    pictures = [Image.fromarray(picture) for picture in pictures]
    stock.scheduler = shifted(stock.scheduler)
    condition = stock_module.CosmosActionCondition(
        MODES[recipe.mode].action,
        recipe.chunk,
        recipe.domain,
        recipe.tier,
        None if rows is None else torch.tensor(rows),
        view_point=recipe.view,
        **({"video": pictures} if len(pictures) > 1 else {"image": pictures[0]}),
    )
    output = stock(
        recipe.prompt,
        recipe.negative_prompt,
        fps=float(recipe.fps),
        num_inference_steps=recipe.steps,
        guidance_scale=float(recipe.guidance),
        generator=noise,
        action=condition,
    )
    return np.stack(output.video), output.action and output.action[0].numpy()


def stock_transfer(stock, job):
    recipe, modular = job.recipe, Cosmos3OmniModularPipeline()
    parts = {name: getattr(stock, name) for name in ("transformer", "vae", "text_tokenizer")}
    modular.update_components(**parts, scheduler=shifted(stock.scheduler))
    modular.disable_safety_checker()
    modular.set_progress_bar_config(disable=True)
    frames = modular(
        prompt=f"a kite. The video is {recipe.chunk_frames / 24:.1f} seconds long and is of 24 "
        "FPS. This video is of 32x48 resolution.",
        negative_prompt=recipe.negative_prompt,
        control_videos={name: list(map(Image.fromarray, v)) for name, v in job.controls.items()},
        height=recipe.height,
        width=recipe.width,
        fps=float(recipe.fps),
        num_inference_steps=recipe.steps,
        guidance_scale=float(recipe.guidance),
        control_guidance=recipe.control_guidance,
        num_video_frames_per_chunk=recipe.chunk_frames,
        generator=torch.Generator().manual_seed(recipe.seed),
        output="videos",
    )
    return np.stack(frames)


@pytest.fixture
def in_bf16(small_canvas):
    return Manager(detect=lambda: cpu(8, bf16=True))


def test_the_catalog_has_diffusers_domains_views_and_canvases():
    widths = {name: domain.width for name, domain in DOMAINS.items()}
    assert widths == stock_module._EMBODIMENT_TO_RAW_ACTION_DIM
    assert tuple(stock_module._ACTION_VIEWPOINT_TEMPLATES) == VIEWS
    assert list(map(str, CANVASES)) == list(stock_module._ACTION_RESOLUTION_BINS)
    for width, height in np.random.default_rng(0).integers(1, 80, (500, 2)) * 16:
        for tier, bins in stock_module._ACTION_RESOLUTION_BINS.items():
            expected = VideoProcessor.classify_height_width_bin(height, width, bins)
            assert canvas_for((width, height), int(tier)) == expected[::-1]


@pytest.mark.slow
def test_a_rollout_is_stocks_chunks_each_from_the_last_ones_end(generator, in_bf16):
    folder, asked = generator(**HEADS), action_job("forward", 9)
    stock, noise = stock_pipeline(folder), torch.Generator().manual_seed(SMALL.seed)
    first, _ = stock_chunk(stock, asked.recipe, asked.start, noise, ROWS[:4])
    second, _ = stock_chunk(stock, asked.recipe, first[-1:], noise, ROWS[4:])
    events = events_of(in_bf16, folder, replace(asked, previews=True))
    assert np.array_equal(events[-1].frames, np.concatenate([first, second[1:]]))
    assert events[-1].actions is None
    assert any(isinstance(event, Preview) for event in events)
    steps = [each for each in events if isinstance(each, Progress) and "step" in each.detail]
    assert [each.fraction for each in steps] == [0.25, 0.5, 0.75, 1]
    assert steps[-1].detail == "chunk 2 of 2, step 2 of 2"
    # Again with the text cache warm, and then with another picture and other actions.
    one = action_job("forward")
    assert np.array_equal(events_of(in_bf16, folder, one)[-1].frames, first)
    for change in ({"start": noise_frames(1, seed=5)}, {"actions": -ROWS[:4]}):
        other = events_of(in_bf16, folder, replace(one, **change))[-1].frames
        assert not np.array_equal(other[-1], first[-1])


@pytest.mark.slow
def test_a_policy_gives_stocks_frames_and_actions_with_guidance_on_edge(generator, in_bf16):
    folder = generator(kind="edge", **HEADS)
    asked = action_job("policy", domain="umi", guidance=3)
    noise = torch.Generator().manual_seed(SMALL.seed)
    frames, rows = stock_chunk(stock_pipeline(folder), asked.recipe, asked.start, noise)
    made = events_of(in_bf16, folder, asked)[-1]
    assert np.array_equal(made.frames, frames)
    assert np.array_equal(made.actions, rows)
    assert rows.shape == (4, 10)


@pytest.mark.slow
def test_inverse_gives_stocks_actions_and_its_last_chunk_reaches_back(generator, in_bf16):
    folder, asked = generator(**HEADS), action_job("inverse", 7)
    stock, noise = stock_pipeline(folder), torch.Generator().manual_seed(SMALL.seed)
    _, first = stock_chunk(stock, asked.recipe, asked.start[:5], noise)
    _, last = stock_chunk(stock, asked.recipe, asked.start[2:], noise)
    made = events_of(in_bf16, folder, asked)[-1]
    assert np.array_equal(made.actions, np.concatenate([first, last[2:]]))
    assert np.array_equal(made.frames, asked.start)


def test_heads_too_small_for_the_domain_are_refused(generator, manager):
    folder = generator(**HEADS | {"num_embodiment_domains": 2})
    with pytest.raises(UserError, match=r"no action heads for umi.*nvidia/Cosmos3-Edge"):
        events_of(manager, folder, action_job("policy", domain="umi"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("nano", transfer_job(("edge", "depth"), frames=7)),
        ("edge", transfer_job(("wsm",), frames=3, guidance=1, control_guidance=3.0)),
        ("nano", transfer_job(control_guidance=1.0)),
        ("nano", transfer_job(frames=6, steps=6, approximate=True)),
    ],
    ids=["two controls in two chunks", "short, on edge", "two passes", "approximate"],
)
def test_a_transfer_gives_stocks_pixels(generator, in_bf16, kind, asked):
    folder = generator(kind=kind, **HEADS) if kind == "edge" else generator()
    stock = stock_pipeline(folder)
    if asked.recipe.approximate:
        stock.transformer.enable_cache(SeaCacheConfig())
    made = events_of(in_bf16, folder, replace(asked, previews=True))[-1]
    assert np.array_equal(made.frames, stock_transfer(stock, asked))


@pytest.mark.slow
@pytest.mark.parametrize("asked", [transfer_job(frames=9), action_job("policy", 9)])
def test_stop_in_a_later_chunk_does_no_harm(generator, manager, steps, small_canvas, asked):
    folder, stop = generator(**HEADS), threading.Event()
    expected, whole = events_of(manager, folder, asked)[-1], steps.count
    steps.before = lambda: steps.count > whole + whole * 0.7 and stop.set()
    with pytest.raises(Stopped):
        events_of(manager, folder, asked, stop)
    assert steps.count < 2 * whole
    steps.before = lambda: None
    assert np.array_equal(events_of(manager, folder, asked)[-1].frames, expected.frames)


def test_the_memory_estimate_follows_a_chunk_and_its_controls(manager):
    shape = manager.generator("Cosmos3-Nano").shape

    def fit(job, free=0):
        large = replace(job.recipe, width=1280, height=720, chunk=92)
        return JobFit(replace(job, recipe=large), shape, "bf16", "", lambda need: free)

    one = fit(transfer_job()).least_bytes()
    assert fit(transfer_job(frames=900)).least_bytes() == one
    assert fit(transfer_job(("edge", "blur", "depth"))).least_bytes() > 1.5 * one
    with pytest.raises(UserError, match=r"93 frames of 1280×720 .* Lower the size or the chunk"):
        fit(transfer_job(frames=900), one - 1).check(own_tower=False)
