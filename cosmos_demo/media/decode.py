"""Decode as little of a video as gives the frames asked for."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import islice

import av

from cosmos_demo.media.container import Track
from cosmos_demo.media.packets import Packets
from cosmos_demo.media.sampling import nearest
from cosmos_demo.media.skipping import Step, drop_unneeded, mark_wanted
from cosmos_demo.media.timeline import Timeline

TimedFrame = tuple[float, av.VideoFrame]

_REORDER_LOOKAHEAD = 32
_KEYFRAME_SEARCH_PACKETS = 600
_KEYFRAMES_TO_JUDGE = 3
# The index holds decoding times, which run a little ahead of the times shown.
_SEEK_MARGIN_SECONDS = 0.5
_MAX_THREADS = 8  # Each holds frames of its own.


class Keyframes(Enum):
    CLOSED = auto()
    OPEN = auto()  # Some frames after one still refer to frames before it.
    GRADUAL = auto()  # One only begins to rebuild the picture, as in low-latency streams.


class Decoder:
    """One pass over a track that is at its start."""

    def __init__(self, track: Track, timeline: Timeline) -> None:
        self._track = track
        self._timeline = timeline
        self._packets = Packets(track)
        self._codec = track.stream.codec_context
        self._reorders = bool(self._codec.has_b_frames)
        self._failed = False

    @property
    def damaged(self) -> bool:
        return self._failed or self._packets.damaged

    def first_frame(self) -> av.VideoFrame | None:
        frame = next((frame for _, frame in self._decode(self._steps())), None)
        self._codec.flush_buffers()
        return frame

    def keyframe_kind(self) -> Keyframes:
        """Judged by the first few after the start, since that one is always whole."""
        if self._codec.name not in ("h264", "hevc"):
            return Keyframes.CLOSED
        times: list[float] = []
        for step in islice(self._steps(), _KEYFRAME_SEARCH_PACKETS):
            if times and step.time < times[-1]:
                return Keyframes.OPEN
            if step.packet.is_keyframe and step.time > 0:
                if not times and not list(self._decode([step])) and not self._failed:
                    return Keyframes.GRADUAL
                times.append(step.time)
                if len(times) > _KEYFRAMES_TO_JUDGE:
                    break
        return Keyframes.CLOSED

    def frames_at(
        self, targets: Sequence[float], interlaced: bool, can_jump: bool
    ) -> Iterator[TimedFrame]:
        if not self._codec.is_open:
            self._codec.thread_type = "AUTO"
            self._codec.thread_count = min(os.cpu_count() or 1, _MAX_THREADS)
        if self._reorders and not self._track.has_display_times:
            return nearest(self._count_every_frame(), targets)
        lookahead = _REORDER_LOOKAHEAD if self._reorders else 1
        # The two fields of an interlaced frame can be separate packets.
        skips = not interlaced and self._can_skip_frames()

        def frames() -> Iterator[TimedFrame]:
            for group in self._seek_to_groups(targets) if can_jump else [targets]:
                steps = mark_wanted(self._steps(), group, lookahead, spare=int(interlaced))
                yield from self._decode(drop_unneeded(steps) if can_jump else steps, skips)

        return nearest(frames(), targets)

    def keyframes_near(self, targets: Sequence[float]) -> Iterator[TimedFrame]:
        def frames() -> Iterator[TimedFrame]:
            for group in self._seek_to_groups(targets):
                keyframes = (step for step in self._steps() if step.packet.is_keyframe)
                for step in mark_wanted(keyframes, group, lookahead=1, spare=0):
                    if step.wanted:
                        yield from self._decode([step])

        return nearest(frames(), targets)

    def _steps(self) -> Iterator[Step]:
        return (Step(self._timeline.seconds(pts), packet) for pts, packet in self._packets)

    def _seek_to_groups(self, targets: Sequence[float]) -> Iterator[Sequence[float]]:
        """Split the targets where a keyframe lies between two, and seek before each group."""
        group: list[float] = []
        for target in targets:
            keyframe = self._keyframe_before(target - _SEEK_MARGIN_SECONDS)
            reached = group[-1] if group else 0.0
            if keyframe is not None and self._timeline.seconds(keyframe) > reached:
                if group:
                    yield group
                group = []
                try:
                    moment = self._timeline.timestamp(target - _SEEK_MARGIN_SECONDS)
                    self._track.container.seek(moment, stream=self._track.stream)
                except av.FFmpegError:
                    self._failed = True
            group.append(target)
        yield group

    def _keyframe_before(self, seconds: float) -> int | None:
        if not self._timeline.can_seek:
            return None
        index = self._track.stream.index_entries
        position = index.search_timestamp(self._timeline.timestamp(seconds))
        return index[position].timestamp if position >= 0 else None

    def _count_every_frame(self) -> Iterator[TimedFrame]:
        """With no record of when frames are shown, the nth one out takes the nth packet's time."""
        times: deque[float] = deque()

        def steps() -> Iterator[Step]:
            for step in self._steps():
                if step.time >= 0:
                    times.append(step.time)
                yield step

        for _, frame in self._decode(steps()):
            if times:
                yield times.popleft(), frame

    def _decode(self, steps: Iterable[Step], skips: bool = False) -> Iterator[TimedFrame]:
        for step in steps:
            if step.after_gap:
                yield from self._drain()
            if skips:
                self._codec.skip_frame = "DEFAULT" if step.wanted else "NONREF"
            yield from self._send(step.packet, expected=step.time >= 0)
        yield from self._drain()

    def _drain(self) -> Iterator[TimedFrame]:
        if self._codec.is_open:
            yield from self._send(None)
            self._codec.flush_buffers()

    def _send(self, packet: av.Packet | None, expected: bool = True) -> Iterator[TimedFrame]:
        self._track.source.check()
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._failed |= expected
            return
        for frame in frames:
            self._failed |= frame.is_corrupt
            if frame.pts is not None:
                time = self._timeline.seconds(frame.pts)
                if 0 <= time < self._timeline.duration:
                    yield time, frame

    def _can_skip_frames(self) -> bool:
        """Whether the decoder can be told, packet by packet, to skip what nothing refers to."""
        if self._codec.name == "hevc":
            # With temporal layers, a higher layer may refer to a "non-reference" frame.
            header = self._codec.extradata or b""
            return len(header) > 21 and header[0] == 1 and header[21] >> 3 & 7 == 1
        return self._codec.name in ("h264", "mpeg2video")
