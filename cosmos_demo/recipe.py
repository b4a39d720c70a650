"""A recipe: every setting of one generation, with all defaults filled in."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from cosmos_demo.errors import UserError

SIZE_STEP, FRAME_STEP = 16, 4
# It goes up when the same settings come to give other pixels, so that stored results still repeat.
# From 2 on, a JSON prompt is fitted to its job, a distilled checkpoint has its own scheduler, and a
# GPU may batch the guidance branches.
RECIPE_VERSION = 2


@dataclass(frozen=True)
class Recipe:
    """Stored in the gallery: a field may be added with a default, but never removed or renamed."""

    mode: str
    prompt: str
    negative_prompt: str
    width: int
    height: int
    frames: int
    fps: float
    steps: int
    guidance: float
    shift: float
    seed: int
    sound: bool = False
    approximate: bool = False
    # None leaves it to the checkpoint or the server, as for all results stored without this field.
    system_prompt: bool | None = None
    # "fp8" or "fp4", if the generation tower's inputs are rounded to that too.
    tensor_cores: str | None = None
    recipe_version: int = 1
    # The new frames in each chunk, for a mode that chains them. One frame is shared by two chunks.
    chunk: int | None = None
    # For actions: whose they are, where the camera is, and the canvas that the frames are put on.
    domain: str | None = None
    view: str | None = None
    tier: int | None = None
    controls: tuple[str, ...] = ()
    control_guidance: float | None = None
    # Each is set only if the app computed that control.
    edge_threshold: str | None = None
    blur_strength: str | None = None

    @property
    def chunk_frames(self) -> int:
        """The frames that the model sees at once."""
        return self.chunk + 1 if self.chunk else self.frames

    @property
    def chunks(self) -> int:
        return math.ceil((self.frames - 1) / self.chunk) if self.chunk else 1

    @property
    def tokens(self) -> int:
        """In the longest pass through the generation tower, without sound."""
        video = latent_tokens((self.width, self.height), self.chunk_frames)
        return video * (1 + len(self.controls)) + (self.chunk_frames - 1 if self.domain else 0)


def latent_tokens(size: tuple[int, int], frames: int) -> int:
    across = (math.ceil(side / (2 * SIZE_STEP)) for side in size)
    return math.prod(across) * ((frames - 1) // FRAME_STEP + 1)


def parse_structured(prompt: str) -> dict[str, Any] | None:
    """The object in a JSON prompt, or None for a plain one."""
    # Chat models wrap JSON in a Markdown fence.
    if fenced := re.fullmatch(r"```(?:json)?(.*)```", prompt.strip(), re.DOTALL | re.IGNORECASE):
        prompt = fenced[1]
    if not prompt.lstrip().startswith("{"):
        return None
    remedy = "Correct it, or leave out the opening brace for a plain prompt."
    try:
        return dict(json.loads(prompt))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UserError(f"The JSON prompt is broken at {place}: {error.msg}.", remedy) from error
    except (RecursionError, ValueError) as error:
        raise UserError("The JSON prompt is too deep or its numbers too long.", remedy) from error
