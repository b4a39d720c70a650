"""A recipe's prompts, as the pipeline takes them."""

import json
import re
from typing import Any

from cosmos_demo.catalog.generators import MOST_PROMPT_TOKENS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.models.control_tokens import defuser
from cosmos_demo.recipe import Recipe, parse_structured


def prompt_arguments(pipeline: Any, recipe: Recipe) -> dict[str, Any]:
    as_text = defuser(pipeline.text_tokenizer)
    structured = parse_structured(recipe.prompt)
    arguments = {
        # Cosmos3 was trained on JSON in this format, with no sentences about size added.
        "prompt": as_text(recipe.prompt if structured is None else json.dumps(structured)),
        "negative_prompt": as_text(recipe.negative_prompt),
        "add_resolution_template": structured is None,
        "add_duration_template": structured is None,
        "use_system_prompt": recipe.system_prompt,
        "num_frames": recipe.chunk_frames,
        "height": recipe.height,
        "width": recipe.width,
        "fps": float(recipe.fps),
    }
    both = pipeline.tokenize_prompt(
        **arguments, action_mode=MODES[recipe.mode].action, action_view_point=recipe.view
    )
    for name, tokens in zip(("prompt", "negative prompt"), both, strict=True):
        if len(tokens) > MOST_PROMPT_TOKENS:
            raise UserError(
                f"The {name} comes to {len(tokens):,} tokens.",
                f"Shorten it to {MOST_PROMPT_TOKENS:,}.",
            )
    return arguments


def unknown_words(tokenizer: Any, prompt: str) -> tuple[str, ...]:
    """The words outside a fixed vocabulary. Only a miniature's tokenizer has one."""
    if tokenizer.unk_token_id is None:
        return ()
    words = dict.fromkeys(re.findall(r"\w+", prompt))
    return tuple(word for word in words if tokenizer.unk_token_id in tokenizer.encode(word))
