"""Keep videos open between reads, since opening one reads the index of every frame in it."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import av

from cosmos_demo.media.container import Track, open_track
from cosmos_demo.media.source import Source

# Each holds its index and its decoder's frames.
_MOST_IDLE, _MOST_OF_ONE_FILE = 16, 3
_POLL_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class _Open:
    key: Hashable
    track: Track
    resources: ExitStack

    def close(self) -> None:
        self.track.source.renew()  # The time that it lay idle was no work.
        self.resources.close()


class OpenTracks:
    """Each track has one reader at a time. Outside `keeping`, it is closed after its read."""

    def __init__(self) -> None:
        self._lock, self._idle, self._keepers = threading.Condition(), list[_Open](), 0
        self._readers = Counter[Hashable]()

    @contextmanager
    def keeping(self) -> Iterator[None]:
        with self._lock:
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                self._trim()

    @contextmanager
    def borrow(self, key: Hashable, source: Source, origin: int) -> Iterator[Track]:
        """As if just opened. The file must be seekable, and `origin` its first timestamp."""
        opened = self._take_turn(key, source)
        try:
            if opened:
                _rewind(opened.track, origin)
            else:
                opened = _open(key, source)
            yield replace(opened.track, source=source)
        finally:
            with self._lock:
                self._readers -= Counter([key])
                self._lock.notify_all()
                self._idle += filter(None, [opened])
                self._trim()

    def _take_turn(self, key: Hashable, source: Source) -> _Open | None:
        """Gives an idle track of that file, if there is one."""
        with self._lock:
            while self._readers[key] >= _MOST_OF_ONE_FILE:
                self._lock.wait(_POLL_SECONDS)
                source.renew()  # Waiting is no work.
                source.check()
            self._readers[key] += 1
            idle = next((each for each in reversed(self._idle) if each.key == key), None)
            if idle:
                self._idle.remove(idle)
            return idle

    def _trim(self) -> None:
        while len(self._idle) > (_MOST_IDLE if self._keepers else 0):
            self._idle.pop(0).close()


def _open(key: Hashable, source: Source) -> _Open:
    # With a source of its own, because it outlives this reader's stop flag.
    resources, own = ExitStack(), Source(source.path, source.limits, None)
    return _Open(key, resources.enter_context(open_track(own)), resources)


def _rewind(track: Track, origin: int) -> None:
    track.source.renew()
    try:
        track.container.seek(origin, stream=track.stream)  # This also empties the decoder.
    except av.FFmpegError as error:
        raise track.source.undecodable() from error
