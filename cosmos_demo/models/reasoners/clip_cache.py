"""Encoded clips, kept so that a second question about one starts at once."""

from collections import OrderedDict
from dataclasses import dataclass

from cosmos_demo.models.reasoners.network import Context

_MOST_CLIPS = 8


@dataclass(frozen=True)
class EncodedClip:
    context: Context
    length: int
    bridge: str


class ClipCache:
    """Holds at most `capacity` tokens in all; the clip used longest ago goes first."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._clips: OrderedDict[str, EncodedClip] = OrderedDict()

    def get(self, key: str) -> EncodedClip | None:
        if key in self._clips:
            self._clips.move_to_end(key)
        return self._clips.get(key)

    def put(self, key: str, clip: EncodedClip) -> None:
        self._clips[key] = clip

    def make_room(self, key: str, tokens: int) -> None:
        """Drop other clips until the one under `key` can grow to `tokens`."""
        others = [
            (name, len(clip.context.tokens)) for name, clip in self._clips.items() if name != key
        ]
        while others and (
            len(others) >= _MOST_CLIPS or tokens + sum(size for _, size in others) > self._capacity
        ):
            self._clips.pop(others.pop(0)[0]).context.release()

    def drop(self, key: str) -> None:
        self._clips.pop(key).context.release()

    def clear(self) -> None:
        while self._clips:
            self._clips.popitem()[1].context.release()

    def held_bytes(self) -> int:
        return sum(clip.context.held_bytes() for clip in self._clips.copy().values())
