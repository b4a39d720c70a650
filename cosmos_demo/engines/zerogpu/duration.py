"""How long a job is declared to take. Too little aborts it, and too much is refused on quota.

The denoising figures are fitted to NVIDIA's published times for Cosmos3-Nano on an RTX PRO 6000.
The others are cautious guesses: nothing here has been timed on ZeroGPU.
"""

import math

from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.guard.job import BlurJob
from cosmos_demo.models.loaded import Job
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.recipe import Recipe

# What `spaces` multiplies a duration by, on the half of a card that a Space gets.
QUOTA_FACTOR = 1.5
ANONYMOUS_QUOTA_SECONDS = 120
# A new worker has to move every model to the GPU.
_COLD_START = 12
_MARGIN = 1.25
_TOKENS_A_SECOND = 30
_A_STEP, _A_LATENT, _A_PAIR_OF_LATENTS = 0.1, 1.05e-4, 3.4e-9
_A_FRAME = 0.05


def seconds_for(job: Job) -> int:
    if isinstance(job, GenerateJob):
        return seconds_to_make(job.recipe)
    if isinstance(job, ReasonJob):
        return _declared(job.max_tokens / _TOKENS_A_SECOND + job.frame_count * _A_FRAME)
    return _declared(len(job.frames) * _A_FRAME if isinstance(job, BlurJob) else 1)


def seconds_to_make(recipe: Recipe) -> int:
    # The figures are for two passes a step, and a transfer may take three.
    steps, latents = recipe.steps * recipe.chunks * (1.5 if recipe.controls else 1), recipe.tokens
    return _declared(steps * (_A_STEP + latents * (_A_LATENT + latents * _A_PAIR_OF_LATENTS)))


def _declared(seconds: float) -> int:
    return math.ceil(_COLD_START + _MARGIN * seconds)
