"""What a reasoner is asked to do. Jobs are frozen and pickle."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from cosmos_demo.catalog.reasoners import Sampling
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
class PrefillJob:
    """Encode a clip, so that questions about it start at once."""

    clip: Clip
    think: bool

    @cached_property
    def clip_key(self) -> str:
        """Two clips can have the same prompt tokens, so the pixels themselves are the key."""
        clip = self.clip
        shapes = [frame.shape for frame in clip.frames[:1]]
        digest = hashlib.sha256(repr((clip.times, clip.duration, shapes)).encode())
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
