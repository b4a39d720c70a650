"""What a reasoner is asked to do. Jobs are frozen and pickle."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from cosmos_demo.answers import THINK_CLOSE, THINK_OPEN
from cosmos_demo.answers.schema import Schema
from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION, Family, Sampling, Thinking
from cosmos_demo.events import Draft
from cosmos_demo.media import Clip

# Of its tokens, how many a thought with a time budget may take.
THINKING_SHARE = 0.75
# For a question about nothing that can be seen.
NO_CLIP = Clip([], [], 0.0)


@dataclass(frozen=True)
class Exchange:
    """An earlier question and its answer. Reasoning is not sent back to the model."""

    question: str
    answer: str


@dataclass(frozen=True)
class View:
    """One of several clips or pictures in a question, and the name that introduces it."""

    name: str
    clip: Clip

    @property
    def is_still(self) -> bool:
        """A one-frame video goes as a picture: the Qwen processor refuses it as a video."""
        return len(self.clip.frames) == 1

    @property
    def introduction(self) -> str:
        return f"{'Picture' if self.is_still else 'Video'} “{self.name}”:\n"


@dataclass(frozen=True)
class PrefillJob:
    """Encode a clip, so that questions about it start at once."""

    clip: Clip
    think: bool
    # None leaves it to the model's family, and an empty one means none.
    system: str | None = field(default=None, kw_only=True)
    # More views after `clip`, which is then introduced as `clip_name`.
    also: tuple[View, ...] = field(default=(), kw_only=True)
    clip_name: str = field(default="", kw_only=True)

    @property
    def views(self) -> tuple[View, ...]:
        """All that the model sees. A clip that is alone has no name."""
        first = View(self.clip_name if self.also else "", self.clip)
        return (first, *self.also) if self.clip.frames else ()

    @property
    def frame_count(self) -> int:
        return sum(len(view.clip.frames) for view in self.views)

    def system_prompt(self, family: Family) -> str:
        return family.system_prompt if self.system is None else self.system

    @cached_property
    def clip_key(self) -> str:
        """Two clips can have the same prompt tokens, so the pixels themselves are the key."""
        digest = hashlib.sha256()
        for view in self.views:
            clip = view.clip
            digest.update(
                ascii((view.name, clip.times, clip.duration, clip.frames[0].shape)).encode()
            )
            for frame in clip.frames:
                digest.update(frame.tobytes())
        return digest.hexdigest()

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.clip_key,)


@dataclass(frozen=True)
class ReasonJob(PrefillJob):
    question: str
    sampling: Sampling
    max_tokens: int
    history: tuple[Exchange, ...] = ()
    resume: Draft | None = None
    # After this long, the thought is closed and the answer follows.
    think_seconds: float | None = None
    # No other question will follow, so the clip must not push others out of the cache.
    once: bool = False
    seed: int | None = None
    # What the answer is held to, once any thought is closed.
    schema: Schema | None = None

    def turns(self, family: Family) -> list[Exchange]:
        """The conversation. Its question asks for a thought, unless the user's words already do."""
        question, written = self.question, f"{self.system}{self.question}"
        asks_already = THINK_OPEN in written or THINK_CLOSE in written
        if self.think and family.thinking is Thinking.INSTRUCTED and not asks_already:
            question += f"\n\n{THINKING_INSTRUCTION}"
        return [*self.history, Exchange(question, "")]


def time_stamp(seconds: float) -> str:
    """What comes before a frame that goes as a picture, as the Cosmos processors write it."""
    return f"<{seconds:.1f} seconds>"
