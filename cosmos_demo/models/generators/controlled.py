"""Denoise one chunk beside its control videos.

Diffusers does this only in its modular pipeline, which has no step callback, decodes each chunk
whole, and keeps every frame of every control on the GPU. This gives the same latents.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.stock import Cosmos3OmniPipelineOutput

# Cosmos3 was trained with these words before every transfer's prompt.
_SYSTEM_PROMPT = (
    "You are a helpful assistant that generates images or videos following the user's "
    "instructions and control signals (edge maps, blur, depth, or segmentation)."
)


def denoise_with_controls(pipeline: Any, job: GenerateJob, arguments: Mapping[str, Any]) -> Any:
    """`arguments` are as the ordinary pipeline takes them."""
    recipe, scheduler, device = job.recipe, pipeline.scheduler, pipeline.vae.device
    assert recipe.control_guidance is not None
    controls = [_encoded(pipeline, frames) for frames in job.controls.values()]
    given, free = torch.zeros_like(controls[0]), torch.ones_like(controls[0][0, 0, :, :1, :1])
    if job.last_frame is not None:
        pixels = torch.tensor(job.last_frame, device=device)[None, :, None]
        given[:, :, :1], free[0] = pipeline._encode_video(pixels), 0
    noise = randn_tensor(given.shape, arguments["generator"], device, torch.float32)
    latents = given + free * noise

    def branch(name: str, text: str, beside: list[Tensor]) -> _Branch:
        tokens = _tokens(pipeline, text)
        return _Branch(pipeline, name, beside, _layout(pipeline, tokens, beside, latents, job))

    prompt = _with_size_and_length(pipeline, arguments)
    full = branch("cond", prompt, controls)
    unguided = branch("cond_no_control", prompt, [])
    negative = branch("uncond", arguments["negative_prompt"], controls)
    scheduler.set_timesteps(recipe.steps, device=device)
    try:
        for step, time in enumerate(scheduler.timesteps):
            velocity = full.velocity(latents, step)
            if recipe.control_guidance != 1:
                base = unguided.velocity(latents, step)
                velocity = base + recipe.control_guidance * (velocity - base)
            if recipe.guidance > 1:
                base = negative.velocity(latents, step)
                velocity = base + recipe.guidance * (velocity - base)
            stepped = scheduler.step((velocity * free)[None], time, latents[None]).prev_sample[0]
            latents = free * stepped + given
            arguments["callback_on_step_end"](pipeline, step, time, {"latents": latents})
    finally:
        pipeline.maybe_free_model_hooks()
    return Cosmos3OmniPipelineOutput(video=latents)


@dataclass(frozen=True)
class _Branch:
    """One of a step's passes through the transformer."""

    pipeline: Any
    # SeaCache keeps each name's history apart.
    name: str
    controls: list[Tensor]
    layout: dict[str, Any]

    def velocity(self, latents: Tensor, step: int) -> Tensor:
        transformer, scheduler = self.pipeline.transformer, self.pipeline.scheduler
        noisy, time = self.layout["vision_mse_loss_indexes"], scheduler.timesteps[step].item()
        with transformer.cache_context(
            self.name,
            step_index=step,
            sigma=float(scheduler.sigmas[step]),
            num_inference_steps=scheduler.num_inference_steps,
        ):
            predicted: list[Tensor] = transformer(
                **self.layout,
                vision_tokens=[each.to(transformer.dtype) for each in (*self.controls, latents)],
                vision_timesteps=torch.full(noisy.shape, time, device=latents.device),
                return_dict=False,
            )[0]
        return predicted[-1].float()


def _encoded(pipeline: Any, frames: tuple[Any, ...]) -> Tensor:
    pixels = pipeline.video_processor.preprocess_video([Image.fromarray(each) for each in frames])
    latents: Tensor = pipeline._encode_video(pixels.to(pipeline.vae.device, pipeline.vae.dtype))
    return latents.contiguous().float()


def _with_size_and_length(pipeline: Any, arguments: Mapping[str, Any]) -> str:
    """As NVIDIA's own code ends a plain prompt. The modular pipeline leaves that to its caller."""
    prompt: str = arguments["prompt"]
    if not arguments["add_duration_template"]:
        return prompt
    seconds = arguments["num_frames"] / arguments["fps"]
    length = pipeline.duration_template.format(duration=seconds, **arguments)
    return (
        f"{prompt.rstrip('.')}. {length} {pipeline.video_resolution_template.format(**arguments)}"
    )


def _tokens(pipeline: Any, text: str) -> list[int]:
    turns = [{"role": "system", "content": _SYSTEM_PROMPT}, {"role": "user", "content": text}]
    encoded = pipeline.text_tokenizer.apply_chat_template(
        turns, add_generation_prompt=True, add_vision_id=False, return_dict=True
    )
    special = pipeline.llm_special_tokens
    return [*encoded.input_ids, special["eos_token_id"], special["start_of_generation"]]


def _layout(
    pipeline: Any, tokens: list[int], controls: list[Tensor], latents: Tensor, job: GenerateJob
) -> dict[str, Any]:
    """The text, each control, and then the video. A control has the video's own positions."""
    text = pipeline._prepare_text_segment(tokens, latents.device)
    clean = [latents.shape[2]] * len(controls) + [job.last_frame is not None]
    clips, length = [], len(tokens)
    for clean_frames in clean:
        clips.append(
            pipeline._prepare_vision_segment(
                latents,
                has_image_condition=False,
                mrope_offset=text["vision_start_temporal_offset"],
                vision_fps=float(job.recipe.fps),
                curr=length,
                device=latents.device,
                condition_frame_indexes=list(range(clean_frames)),
            )
        )
        length += clips[-1]["num_vision_tokens"]
    positions = [text["text_mrope_ids"], *(clip["vision_mrope_ids"] for clip in clips)]
    return {
        **{name: text[name] for name in ("input_ids", "text_indexes", "und_len")},
        **{
            name: torch.cat([clip[name] for clip in clips])
            for name in ("vision_sequence_indexes", "vision_mse_loss_indexes")
        },
        **{
            name: [clip[name][0] for clip in clips]
            for name in ("vision_token_shapes", "vision_noisy_frame_indexes")
        },
        "position_ids": torch.cat(positions, dim=1),
        "sequence_length": length,
    }
