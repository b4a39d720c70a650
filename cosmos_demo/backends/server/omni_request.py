"""A recipe as vLLM-Omni's image and video routes take it."""

import json
from typing import Any

from cosmos_demo.models.control_tokens import defuse_thoughts, server_defuser
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.modes import module_for
from cosmos_demo.recipe import parse_structured

# For the chat template, the system prompt and the sentences about size and length.
_TOKENS_AROUND_A_PROMPT = 512

Upload = tuple[str, tuple[str, bytes, str]]


def image_request(model_id: str, job: GenerateJob) -> dict[str, Any]:
    fields, extra = _shared(model_id, job)
    return fields | {"response_format": "b64_json", "extra_params": extra}


def video_request(model_id: str, job: GenerateJob) -> tuple[dict[str, str], list[Upload]]:
    recipe, (fields, extra) = job.recipe, _shared(model_id, job)
    fields |= {
        "num_frames": recipe.frames,
        "fps": f"{recipe.fps:g}",
        "generate_sound": json.dumps(recipe.sound),
        "extra_params": json.dumps(extra),
    }
    fields |= module_for(job).server_inputs(job)
    uploads = [(name, value) for name, value in fields.items() if isinstance(value, tuple)]
    texts = {name: str(value) for name, value in fields.items() if not isinstance(value, tuple)}
    return texts, uploads


def _shared(model_id: str, job: GenerateJob) -> tuple[dict[str, Any], dict[str, Any]]:
    recipe = job.recipe
    structured = parse_structured(recipe.prompt)
    prompt = _as_text(recipe.prompt if structured is None else json.dumps(structured))
    negative = _as_text(recipe.negative_prompt)
    fields = {
        "model": model_id,
        "prompt": prompt,
        "negative_prompt": negative,
        "size": f"{recipe.width}x{recipe.height}",
        "num_inference_steps": recipe.steps,
        "guidance_scale": recipe.guidance,
        "flow_shift": recipe.shift,
        "seed": recipe.seed,
    }
    # It cuts both prompts at this many tokens and only logs that. No token is under a byte.
    longest = max(len(prompt.encode()), len(negative.encode())) + _TOKENS_AROUND_A_PROMPT
    extra = {
        "max_sequence_length": longest,
        "use_resolution_template": structured is None,
        "use_duration_template": structured is None,
        "guardrails": job.guardrail,
    }
    if recipe.system_prompt is not None:
        extra["use_system_prompt"] = recipe.system_prompt
    return fields, extra


def _as_text(prompt: str) -> str:
    return server_defuser(cosmos=True)(defuse_thoughts(prompt))
