"""How much of a clip a reasoner sees by default. On a CPU, that is what it can read in time."""

from dataclasses import dataclass

from cosmos_demo.catalog.reasoners import PIXELS_PER_TOKEN, Family
from cosmos_demo.models.plan import Plan

LONGEST_WAIT_SECONDS = 30
# Frames, and the tokens that they share. Fixed steps keep a machine's budget steady.
_STEPS = ((4, 256), (6, 384), (8, 512), (12, 768), (16, 1024), (32, 2048), (64, 4096), (64, 8192))
FEWEST_CLIP_TOKENS = _STEPS[0][1]


@dataclass(frozen=True)
class ClipBudget:
    family: Family
    frames: int
    tokens: int
    # The predicted wait for the first token, on a CPU.
    seconds: float | None = None

    @property
    def reduced(self) -> bool:
        return self.tokens < self.family.clip_tokens

    @property
    def total_pixels(self) -> int | None:
        """For all frames together. None where every frame is encoded at one fixed size."""
        whole = self.family.total_pixels
        return whole and whole * self.tokens // self.family.clip_tokens

    @property
    def picture_pixels(self) -> int | None:
        """A picture's tokens are not shared with a second frame, so it gets fewer pixels."""
        return self.tokens * PIXELS_PER_TOKEN if self.reduced else None


def default_budget(family: Family, plan: Plan | None) -> ClipBudget:
    if plan is None or not (plan.speed or plan.device_name) or family.total_pixels is None:
        return ClipBudget(family, family.frames, family.clip_tokens)
    if plan.speed is None:
        return ClipBudget(family, *_STEPS[0])  # It runs on a CPU that was not measured.
    # Half of the conversation is left for questions and answers.
    room = min(family.clip_tokens, (plan.context_tokens or family.context_tokens) // 2)
    wait = plan.speed.first_token_seconds
    fitting = [step for step in _STEPS if step[1] <= room and wait(step[1]) <= LONGEST_WAIT_SECONDS]
    frames, tokens = fitting[-1] if fitting else _STEPS[0]
    return ClipBudget(family, frames, tokens, wait(tokens))
