"""Follow actions from a picture, choose them, or infer them from a clip."""

from typing import Any

from PIL import Image

from cosmos_demo.catalog.actions import WITH_HEADS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.models.generators.job import GenerateJob


def call_pipeline(pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
    import torch

    from cosmos_demo.models.generators.stock import DOMAIN_NUMBERS, CosmosActionCondition

    recipe, mode, config = job.recipe, MODES[job.recipe.mode], pipeline.transformer.config
    pictures = [Image.fromarray(frame) for frame in job.start]
    condition = CosmosActionCondition(
        mode.action,
        recipe.chunk,
        recipe.domain,
        recipe.tier,
        raw_actions=None if job.actions is None else torch.tensor(job.actions),
        view_point=recipe.view,
        **({"video": pictures} if mode.whole_clip else {"image": pictures[0]}),
    )
    # A repo's config may list heads that its weights lack, and a fine-tune may have smaller ones.
    if not (
        config.action_gen
        and condition.raw_action_dim <= config.action_dim
        and DOMAIN_NUMBERS[recipe.domain] < config.num_embodiment_domains
    ):
        problem = f"This checkpoint has no action heads for {recipe.domain}."
        raise UserError(problem, f"Use one that has them, such as {WITH_HEADS}.")
    # The pipeline takes all three from the condition.
    return pipeline(
        action=condition, **arguments | dict.fromkeys(["num_frames", "height", "width"])
    )
