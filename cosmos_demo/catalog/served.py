"""Rows for models that a server offers, worked out from the names that it gives them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cosmos_demo.catalog.generators import ALL_GENERATORS, EDGE_DENSE, NANO_DENSE, Generator
from cosmos_demo.catalog.reasoners import (
    COSMOS3_EDGE,
    REASON2_2B,
    REASONERS,
    STAND_IN,
    Family,
    Reasoner,
    Sampling,
    Thinking,
)

# A model that is not known gets no system prompt, no thinking instruction and plain sampling.
# It has Reason2's limits only so that its requests have some.
_UNKNOWN = replace(
    REASON2_2B.family,
    model_type="",
    thinking=Thinking.OWN,
    system_prompt="",
    thinking_sampling=Sampling(temperature=0.7),
    direct_sampling=Sampling(temperature=0.7),
)
# The first pattern found in a name decides.
_REASONERS = {
    r"cosmos.?3.?edge": COSMOS3_EDGE,
    r"cosmos.?3.?(nano|super)": REASONERS["nvidia/Cosmos3-Nano"],
    r"reason2|cosmos.?reason.?2": REASON2_2B,
    r"smol.?vlm": STAND_IN,
}
# The least that a picture and its time cost. vLLM enlarges small ones for Cosmos, and other
# models often take 256 tokens whatever the size.
_COSMOS_PICTURE_TOKENS, _OTHER_PICTURE_TOKENS = 88, 270
_TEXT_TOKENS, _FEWEST_FRAMES = 256, 4


def names_in(*paths: str) -> tuple[str, ...]:
    """The parts of ids or paths that name a model. The folders above it may be called anything."""
    names = []
    for path in paths:
        parts = re.split(r"[/\\]", path.rstrip("/\\"))
        cached = [part.rpartition("--")[2] for part in parts if part.startswith("models--")]
        names += [parts[-1], *cached[-1:]]
    return tuple(names)


def is_cosmos(names: Sequence[str]) -> bool:
    return _has(names, "cosmos")


def is_cosmos_family(family: Family) -> bool:
    """Whether it is known to stamp a video's frames with their times, and what they cost."""
    return bool(family.model_type and family.total_pixels)


def served_reasoner(
    served_id: str, names: Sequence[str], server: str, context: int | None
) -> Reasoner:
    """`names` is what the server calls it, best first, and `context` its longest conversation."""
    like = _most_like(names)
    family = within_context(like.family, context)
    return Reasoner(served_id, _short(served_id), family, like.shape, server=server)


def served_generator(served_id: str, names: Sequence[str], server: str) -> Generator:
    like = EDGE_DENSE if _most_like(names) is COSMOS3_EDGE else NANO_DENSE
    # A tuned or distilled Super has settings of its own, and the longest name says the most.
    rows = (row for row in ALL_GENERATORS.values() if "Super" in row.name and not row.packed)
    supers = [row for row in rows if _has(names, row.name.replace("-", ".?"))]
    like = max(supers, key=lambda row: len(row.name), default=like)
    return replace(like, id=served_id, name=_short(served_id), licence="", server=server)


def within_context(family: Family, context: int | None) -> Family:
    """Shrinks the clip and the longest reply, so that they fit a server's context together."""
    if not context:
        return family
    if context < family.context_tokens:
        share = context / family.context_tokens
        family = replace(
            family,
            context_tokens=context,
            max_tokens=max(1, min(family.max_tokens, context // 4)),
            total_pixels=family.total_pixels and int(family.total_pixels * share),
        )
    each = _COSMOS_PICTURE_TOKENS if family.model_type else _OTHER_PICTURE_TOKENS
    frames = max(_FEWEST_FRAMES, (context - family.max_tokens - _TEXT_TOKENS) // each)
    return replace(family, frames=min(family.frames, frames))


def _most_like(names: Sequence[str]) -> Reasoner:
    for name in names:
        for pattern, row in _REASONERS.items():
            if _has([name], pattern):
                return row
    # Last, since an alias such as "cosmos3" leaves the size to the path behind it.
    if _has(names, r"cosmos.?3"):
        return REASONERS["nvidia/Cosmos3-Nano"]
    return replace(REASON2_2B, family=_UNKNOWN)


def _has(names: Sequence[str], pattern: str) -> bool:
    return any(re.search(pattern, name, re.IGNORECASE) for name in names)


def _short(served_id: str) -> str:
    return served_id.rstrip("/").rpartition("/")[2] or served_id
