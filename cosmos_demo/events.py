"""What workflows and engines report while they work. Every event is frozen and pickles."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

    from cosmos_demo.answers import Moment
    from cosmos_demo.media import Clip, Sound
    from cosmos_demo.results import Record

# After "failed", the error follows.
Finish = Literal["complete", "length", "stopped", "failed"]


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float | None = None
    detail: str = ""


@dataclass(frozen=True)
class Note:
    """Something that the user should know about how the request is served."""

    text: str


@dataclass(frozen=True)
class Sampled:
    """The frames that the model is about to see."""

    clip: "Clip"


@dataclass(frozen=True)
class Thought:
    """More of the reasoning. `prompted` marks a trace that the app led a stand-in to write."""

    text: str
    prompted: bool = False


@dataclass(frozen=True)
class Answer:
    """More of the answer."""

    text: str


@dataclass(frozen=True)
class Draft:
    """A reply exactly as the model wrote it, from which it can be continued."""

    tokens: tuple[int, ...] = ()
    text: str = ""
    # The last tokens, where they hold only part of a character.
    undecoded: tuple[int, ...] = ()
    thinking_seconds: float = 0.0


@dataclass(frozen=True)
class Done:
    """The whole reply. Where a stray tag moved text into the reasoning, this has it right."""

    reasoning: str
    answer: str
    finish: Finish
    model: str
    model_name: str
    stand_in: bool
    prompted_reasoning: bool
    backend: str
    precision: str
    device: str
    frame_times: tuple[float, ...]
    prompt_tokens: int
    cached_tokens: int
    new_tokens: int
    first_token_seconds: float
    tokens_per_second: float
    draft: Draft


@dataclass(frozen=True)
class Preview:
    """The generator's current guess at one frame, in RGB uint8."""

    frame: "np.ndarray"


@dataclass(frozen=True)
class Generated:
    # RGB uint8, as frame × row × column × colour.
    frames: "np.ndarray"
    sound: "Sound | None"
    backend: str
    precision: str
    arithmetic: str
    device: str
    seconds: float
    tiled: bool
    unknown_words: tuple[str, ...] = ()
    # Its weights and caches. None on a server, which does not say.
    held_bytes: int | None = None
    # Those and the most that it used beside them. Only a CUDA GPU counts that.
    peak_bytes: int | None = None
    # Those that the model predicted, with a row for each frame after the first.
    actions: "np.ndarray | None" = None


@dataclass(frozen=True)
class Screened:
    """A guard's finding on a prompt. `objection` is empty if the prompt passes."""

    objection: str


@dataclass(frozen=True)
class Blurred:
    frames: "np.ndarray"


@dataclass(frozen=True)
class Saved:
    """A generated result is on disk."""

    file: Path
    record: "Record"


@dataclass(frozen=True)
class Found:
    """What a scan saw in one more window, which ends at `until`. Times are the whole clip's."""

    moments: tuple["Moment", ...]
    until: float


@dataclass(frozen=True)
class Observed:
    """The answer to a standing question, about the frames up to `frame`."""

    done: Done
    # None unless the question and the answer are both of the yes or no kind.
    yes: bool | None
    frame: "np.ndarray"
    # By `time.monotonic`.
    seen_at: float


@dataclass(frozen=True)
class Written:
    """A prompt that the reasoner wrote."""

    prompt: str


@dataclass(frozen=True)
class Take:
    """One of several results for a prompt. A score is from 1 to 5, or None if none was given."""

    saved: Saved
    physics: float | None = None
    following: float | None = None
    critique: str = ""

    @property
    def score(self) -> float | None:
        return (self.physics + self.following) / 2 if self.physics and self.following else None


@dataclass(frozen=True)
class Ranked:
    """Best first, and the unscored last."""

    takes: tuple[Take, ...]
    judge: str


_AskEvent = Sampled | Thought | Answer | Done | Found | Observed
_GenerateEvent = Preview | Generated | Screened | Blurred | Saved | Written | Ranked
Event = Progress | Note | _AskEvent | _GenerateEvent
Emit = Callable[[Event], None]
