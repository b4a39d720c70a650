"""The shipped Pocket Drive does as it is steered, in the app and in stock diffusers."""

import numpy as np
import pytest
import torch
from diffusers import Cosmos3OmniPipeline
from diffusers.pipelines.cosmos.pipeline_cosmos3_omni import CosmosActionCondition
from PIL import Image

from cosmos_demo.actions import steering_rows
from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.catalog.generators import POCKET_DRIVE
from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from scripts.pocket.drive.judge import judge, move_in
from scripts.pocket.drive.render import draw
from scripts.pocket.drive.world import CHUNK, CRUISE, FPS, REVERSE, TURN
from tests.support.machines import cpu

pytestmark = pytest.mark.slow

PICTURE = EXAMPLES / POCKET_DRIVE.capabilities.ideas[0].start


def steer(forward, turn):
    return steering_rows(np.full(CHUNK, forward), turn, DOMAINS["av"])


@pytest.fixture(params=[False, True], ids=["fp32", "bf16"])
def run(request):
    workflow = GenerateWorkflow(Manager(detect=lambda: cpu(bf16=request.param)))

    def run(mode, start, rows=None):
        results, options = [], GenerateOptions("", mode, seed=3)
        request = GenerateRequest(options, POCKET_DRIVE.id, start, actions=rows)
        list(workflow.generate(request, results.append))
        return results[0]

    return run


@pytest.mark.parametrize(("metres", "radians"), [(0, 0), (CRUISE, -TURN), (REVERSE, TURN)])
def test_the_judge_measures_a_drawn_clip(metres, radians):
    frames = [np.array(draw(1, 2 + radians * n, 20 + metres * n, 0.5)) for n in range(5)]
    assert judge(frames) == pytest.approx(move_in(steer(metres, radians)[:4]), abs=0.3)


def test_it_obeys_from_its_own_last_frame_and_reads_its_own_move_back(run):
    start = PICTURE
    for rows in (steer(CRUISE, -TURN), steer(REVERSE, TURN)):
        made, asked = run("forward", start, rows), move_in(rows)
        assert made.record.miniature
        assert not made.record.warnings
        assert judge(made.frames) == pytest.approx(asked, rel=0.1)
        start = (made.frames[-1],)
    inferred = run("inverse", tuple(made.frames)).actions
    assert move_in(inferred) == pytest.approx(asked, rel=0.2)


def test_stock_diffusers_makes_the_same_frames(run):
    rows = steer(CRUISE, TURN)
    made = run("forward", PICTURE, rows)
    recipe, dtype = made.record.recipe, {"fp32": torch.float32, "bf16": torch.bfloat16}
    stock = Cosmos3OmniPipeline.from_pretrained(
        POCKET_DRIVE.folder, dtype=dtype[made.record.arithmetic]
    )
    action = CosmosActionCondition(
        "forward_dynamics", CHUNK, "av", 256, torch.from_numpy(rows), Image.open(PICTURE)
    )
    frames = stock(
        recipe.prompt,
        action=action,
        fps=FPS,
        num_inference_steps=recipe.steps,
        guidance_scale=1,
        generator=torch.Generator().manual_seed(recipe.seed),
    ).video
    np.testing.assert_array_equal(np.stack(frames), made.frames)
