"""Shorthand for generating something small and reading what comes back."""

from dataclasses import replace

import numpy as np
import torch
from diffusers import UniPCMultistepScheduler
from PIL import Image

from cosmos_demo.catalog.modes import MODES
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.recipe import Recipe
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.recipes import GenerateOptions

# For the `generator` fixture. These are the real checkpoints' sizes.
HEADS = {"action_gen": True, "action_dim": 64, "num_embodiment_domains": 32}
ROWS = np.random.default_rng(1).normal(size=(8, 9)).astype(np.float32)
SMALL = Recipe("image", "a kite", "blur", 48, 32, 1, 24, 3, 4, 3, seed=7)


def job(mode="image", previews=False, **changes):
    recipe = replace(SMALL, **{"mode": mode, "frames": 1 if mode == "image" else 9} | changes)
    shape = (MODES[mode].start_frames, recipe.height, recipe.width, 3)
    start = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    return GenerateJob(recipe, tuple(start), previews)


def noise_frames(count, size=(48, 32), seed=0):
    shape = (count, size[1], size[0], 3)
    return tuple(np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8))


def action_job(mode, frames=5, **changes):
    settings = {"chunk": 4, "domain": "av", "view": "wrist_view", "tier": 256, "steps": 2}
    recipe = replace(SMALL, mode=mode, frames=frames, **settings | {"guidance": 1} | changes)
    start = noise_frames(frames if mode == "inverse" else 1)
    return GenerateJob(recipe, start, actions=ROWS[: frames - 1] if mode == "forward" else None)


def transfer_job(controls=("edge",), frames=5, **changes):
    settings = {"chunk": 4, "control_guidance": 1.5, "steps": 2} | changes
    recipe = replace(SMALL, mode="transfer", frames=frames, controls=controls, **settings)
    videos = {name: noise_frames(frames, seed=seed) for seed, name in enumerate(controls)}
    return GenerateJob(recipe, controls=videos)


def events_of(manager, name, asked, stop=None):
    return list(manager.run(manager.generator(str(name)), asked, stop))


def frames_of(manager, name, asked):
    return events_of(manager, name, asked)[-1].frames


def make(generate_workflow, name, prompt="a kite", start=(), **options):
    """The workflow's result, before it is written."""
    results = []
    options = GenerateOptions(prompt, **{"mode": "image", "size": (32, 32), "steps": 2} | options)
    list(generate_workflow.generate(GenerateRequest(options, str(name), start), results.append))
    return results[0]


def run_stock(pipeline, asked, **options):
    """Diffusers' documented recipe. Gives the frames and the sound."""
    recipe, start = asked.recipe, [Image.fromarray(frame) for frame in asked.start]
    pipeline.scheduler = UniPCMultistepScheduler.from_config(
        pipeline.scheduler.config, flow_shift=float(recipe.shift), use_karras_sigmas=False
    )
    output = pipeline(
        recipe.prompt,
        recipe.negative_prompt,
        image=start[0] if recipe.mode == "animate" else None,
        video=start if recipe.mode == "continue" else None,
        num_frames=recipe.frames,
        height=recipe.height,
        width=recipe.width,
        fps=float(recipe.fps),
        num_inference_steps=recipe.steps,
        guidance_scale=float(recipe.guidance),
        enable_sound=recipe.sound,
        generator=torch.Generator().manual_seed(recipe.seed),
        **options,
    )
    return np.stack(output.video), output.sound
