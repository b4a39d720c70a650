"""Make a JSON prompt agree with its job, and tell a prompt from one of NVIDIA's job files."""

import json
import math
import re
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.recipe import Recipe, parse_structured

_ASPECTS = {"16,9": 16 / 9, "4,3": 4 / 3, "1,1": 1, "3,4": 3 / 4, "9,16": 9 / 16}
_TIMING = ("duration", "fps")
# Fields that a job has and no caption does.
_JOB_FIELDS = {"model_mode", "prompt_path", "vision_path", "action_path", "negative_prompt_file"}
# Fields that make a job of a text in which "prompt" is a key too.
_JOB_SETTINGS = {
    *("name", "negative_prompt", "num_frames", "num_steps", "num_outputs", "seed", "extra"),
    *("resolution", "aspect_ratio", "fps", "guidance", "shift", "enable_sound"),
}
# A job that needs no other field to be one: in a list, or as one of several documents.
_LISTED_JOB = re.compile(r"""^ *[-\[{][-\[{\s]{0,40}["']?prompt["']? *:""", re.MULTILINE)
# A key as YAML has it, at the start of a line, or as JSON has it.
_KEY = re.compile(r"""^[ \t'-]*(\w+)'?[ \t]*:|"(\w+)"[ \t]*:""", re.MULTILINE)


def refuse_a_job_file(prompt: str) -> None:
    """Whether it is JSON, JSON Lines or YAML, the model would take its text for a caption."""
    try:
        caption = parse_structured(prompt)
    except UserError:
        caption = None  # It may be a job on each line.
    if caption is not None:
        found = caption.keys() & {"prompt", *_JOB_FIELDS}
    else:
        keys = {bare or quoted for bare, quoted in _KEY.findall(prompt)}
        found = keys & (_JOB_FIELDS | _JOB_SETTINGS if "prompt" in keys else _JOB_FIELDS)
        found = found or ({"prompt"} if _LISTED_JOB.search(prompt) else set())
    if found:
        raise UserError(
            f"This is a job file and not a prompt: it has the field {min(found)!r}.",
            "Run it with `cosmos-demo generate --jobs FILE --out DIR`, or give only its prompt.",
        )


def fitted_prompt(recipe: Recipe) -> str:
    """A JSON prompt states the job's size, length and rate, as it did in Cosmos3's training."""
    caption = parse_structured(recipe.prompt)
    if caption is None:
        return recipe.prompt
    facts = _facts(recipe)
    kept = {key: value for key, value in caption.items() if key in facts or key not in _TIMING}
    indent = 1 if "\n" in recipe.prompt else None
    return json.dumps(kept | facts, indent=indent, ensure_ascii=False)


def overwritten_fields(typed: str, recipe: Recipe) -> list[str]:
    """The fields of the `typed` prompt that say something else in the recipe's, or are gone."""
    before, after = (parse_structured(prompt) or {} for prompt in (typed, recipe.prompt))
    stated = ("resolution", "aspect_ratio", *_TIMING)
    return [key for key in stated if key in before and before[key] != after.get(key)]


def _facts(recipe: Recipe) -> dict[str, Any]:
    """In the order and the forms of NVIDIA's own inference code."""
    ratio = recipe.width / recipe.height
    timing = {"duration": f"{int(recipe.chunk_frames / recipe.fps)}s", "fps": float(recipe.fps)}
    return (timing if recipe.frames > 1 else {}) | {
        "resolution": {"H": recipe.height, "W": recipe.width},
        "aspect_ratio": min(_ASPECTS, key=lambda name: abs(math.log(_ASPECTS[name] / ratio))),
    }
