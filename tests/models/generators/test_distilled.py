import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import Cosmos3DistilledModularPipeline, FlowMatchEulerDiscreteScheduler
from PIL import Image

from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Preview
from cosmos_demo.models.generators.distilled import Distillation, distillation_of
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe, recipe_warnings
from tests.support.generating import SMALL, events_of, job, make
from tests.support.machines import cpu
from tests.support.tiny_generators import stock_pipeline

SIGMAS = [1.0, 0.9375, 0.8333, 0.625]
EULER = {"_class_name": "FlowMatchEulerDiscreteScheduler"}
SETTINGS = {"steps": 4, "guidance": 1, "shift": 1, "negative_prompt": "", "recipe_version": 2}


def euler():
    return FlowMatchEulerDiscreteScheduler(shift=1.0, stochastic_sampling=True)


@pytest.fixture(scope="module")
def distilled(generator, tmp_path_factory):
    folder = shutil.copytree(generator(), tmp_path_factory.mktemp("model") / "tiny-4Step")
    euler().save_pretrained(folder / "scheduler")
    (folder / "modular_model_index.json").write_text(json.dumps({"distilled_sigmas": SIGMAS}))
    return folder


@pytest.mark.slow
def test_every_mode_gives_the_pixels_of_diffusers_distilled_pipeline(generator, distilled):
    parts, stock = stock_pipeline(generator()).components, Cosmos3DistilledModularPipeline()
    shared = {name: parts[name] for name in ("transformer", "vae", "text_tokenizer")}
    stock.update_components(**shared, scheduler=euler(), distilled_sigmas=SIGMAS)
    stock.disable_safety_checker()
    manager = Manager(detect=lambda: cpu(8, bf16=True))
    for mode in ("image", "video", "animate", "continue"):
        asked = job(mode, previews=True, **SETTINGS)
        start = [Image.fromarray(frame) for frame in asked.start]
        expected = stock(
            prompt=SMALL.prompt,
            image=start[0] if mode == "animate" else None,
            video=start if mode == "continue" else None,
            num_frames=asked.recipe.frames,
            height=SMALL.height,
            width=SMALL.width,
            generator=torch.Generator().manual_seed(SMALL.seed),
            output="videos",
        )
        events = events_of(manager, distilled, asked)
        assert np.array_equal(events[-1].frames, np.stack(expected)), mode
        assert any(isinstance(event, Preview) for event in events)


def test_a_repo_is_known_for_distilled_before_its_download_and_offline_after_it(hub, distilled):
    hub.publish("someone/tiny-4Step", distilled)
    workflow = GenerateWorkflow(Manager(detect=cpu), guardrail=False)
    made = make(workflow, "someone/tiny-4Step", steps=None, mode="video", frames=5).record.recipe
    assert {name: getattr(made, name) for name in SETTINGS} == SETTINGS
    hub.close()
    assert Manager(detect=cpu).generator("someone/tiny-4Step").capabilities.distilled


@pytest.mark.parametrize(
    "setting",
    [{"steps": 20}, {"guidance": 4}, {"shift": 3}, {"negative_prompt": "a"}, {"approximate": True}],
    ids=str,
)
def test_a_setting_that_it_would_ignore_is_refused(manager, distilled, setting):
    with pytest.raises(UserError, match="distilled to 4 fixed steps, and cannot take"):
        make_recipe(GenerateOptions("a", "image", **setting), manager.generator(str(distilled)))


def test_a_result_of_the_first_release_repeats_and_says_what_was_wrong(manager, distilled):
    model = manager.generator(str(distilled))
    assert make_recipe(GenerateOptions.repeating(SMALL), model) == SMALL
    assert "wrong scheduler" in recipe_warnings(SMALL, model)[-1]
    new = job(**SETTINGS)
    old = replace(new, recipe=replace(new.recipe, recipe_version=1))
    frames = [events_of(manager, distilled, asked)[-1].frames for asked in (old, new)]
    assert not np.array_equal(*frames)


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        ({"t_list": [1, 0.5], "sample_type": "sde"}, Distillation((1.0, 0.5), True)),
        ({"t_list": [1, 0.5, 0], "sample_type": "ode"}, Distillation((1.0, 0.5), False)),
        (None, None),
    ],
)
def test_the_schedulers_own_config_may_list_the_steps(sampler, expected):
    assert distillation_of("It", {"fixed_step_sampler_config": sampler}, {}) == expected


@pytest.mark.parametrize("sigmas", [None, [], [0], [1000, 500], [0.5, 1], [1, 1], ["1"], "1", 4])
def test_steps_that_are_missing_or_make_no_sense_are_refused(sigmas):
    with pytest.raises(UserError, match=r"lists no steps|not noise levels"):
        distillation_of("It", EULER, {"distilled_sigmas": sigmas})
