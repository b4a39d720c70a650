"""Where a video really starts and ends. Headers are often silent or wrong about it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import av

from cosmos_demo.media.container import Track, open_track
from cosmos_demo.media.joined import has_header_after, is_one_recording
from cosmos_demo.media.packets import Packets
from cosmos_demo.media.source import Source

_INDEXED_FORMATS = ("mov", "matroska")
_HEAD_PACKETS = 64
_BEYOND_ANY_END_SECONDS = 10**10
# A raw stream copied into a container can keep its clock's rate as its frame rate.
_IMPOSSIBLE_FPS, _FRAMES_TO_JUDGE = 10_000, 16


@dataclass(frozen=True)
class Timeline:
    origin: int  # The first frame's timestamp.
    tick: float
    duration: float
    frame_count: int | None
    can_seek: bool
    promised: float | None = None  # The length that the header gives, if the data falls short.
    damaged: bool = False
    ignores_timestamps: bool = False
    restarted: bool = False  # Joined recordings, which are read one after the other.
    unread_recording: bool = False  # One that FFmpeg does not go on to.
    late_stream: bool = False
    pauses: tuple[tuple[float, float], ...] = ()  # When each was taken out, and its length.

    def seconds(self, timestamp: int) -> float:
        return round((timestamp - self.origin) * self.tick, 6)

    def timestamp(self, seconds: float) -> int:
        return self.origin + round(seconds / self.tick)


@dataclass(frozen=True)
class _Span:
    first: int
    end: int
    count: int

    def is_impossibly_fast(self, tick: float) -> bool:
        seconds = (self.end - self.first) * tick
        return self.count >= _FRAMES_TO_JUDGE and self.count > _IMPOSSIBLE_FPS * seconds


def measure(source: Source) -> Timeline:
    """Look at the two ends of a file with a working index, and at every packet of any other."""
    with open_track(source) as track:
        indexed = _from_both_ends(track) if track.format in _INDEXED_FORMATS else None
        if indexed and is_one_recording(source, track.format):
            source.check_length(indexed.duration)
            return indexed
    scanned = _from_every_packet(source)
    # An index covers only one of several recordings.
    return indexed if indexed and not (scanned.restarted or scanned.unread_recording) else scanned


def _from_every_packet(source: Source, ignore_timestamps: bool = False) -> Timeline:
    with open_track(source, ignore_timestamps) as track:
        packets, tick = Packets(track), track.tick
        span = _span(track, packets)
        if span is None:
            raise source.undecodable()
        if track.has_timestamps and span.is_impossibly_fast(tick):
            return _from_every_packet(source, ignore_timestamps=True)
        return Timeline(
            span.first,
            tick,
            round((span.end - span.first) * tick, 6),
            span.count,
            can_seek=False,
            promised=_broken_promise(track, span.end) if track.has_timestamps else None,
            damaged=packets.damaged,
            ignores_timestamps=ignore_timestamps,
            restarted=packets.restarted,
            unread_recording=has_header_after(source, track.format, packets.position),
            late_stream=packets.late_stream,
            pauses=tuple(((at - span.first) * tick, gap * tick) for at, gap in packets.pauses),
        )


def _from_both_ends(track: Track) -> Timeline | None:
    packets = Packets(track)
    head = _span(track, islice(packets, _HEAD_PACKETS), needs_keyframe=True)
    try:
        far = min(round(_BEYOND_ANY_END_SECONDS / track.tick), 2**62)
        track.container.seek(far, stream=track.stream)
    except av.FFmpegError:
        return None
    tail = _span(track, packets)
    if not head or not tail or tail.end < head.end or head.is_impossibly_fast(track.tick):
        return None
    if packets.damaged or _broken_promise(track, tail.end):
        return None
    duration = round((tail.end - head.first) * track.tick, 6)
    # Only a complete index lists every frame.
    count = len(track.stream.index_entries) if track.stream.frames else None
    return Timeline(head.first, track.tick, duration, count, can_seek=True)


def _span(
    track: Track, packets: Iterable[tuple[int, av.Packet]], needs_keyframe: bool = False
) -> _Span | None:
    """What can be shown: nothing before the first keyframe, nor what an edit list hides."""
    first, last, end, count = math.inf, -math.inf, 0, 0
    keyframe, tick = None, track.tick
    for pts, packet in packets:
        if keyframe is None and packet.is_keyframe:
            keyframe = pts
            first, last, count = math.inf, -math.inf, 0
        if packet.is_discard or (keyframe is not None and pts < keyframe):
            continue
        first, count = min(first, pts), count + 1
        # With uneven frame times, an earlier packet's duration can reach past the real end.
        if pts > last:
            last, end = pts, pts + (packet.duration or 0)
        track.source.check_length((end - first) * tick)
    if not count or (needs_keyframe and keyframe is None):
        return None
    return _Span(int(first), end, count)


def _broken_promise(track: Track, end: int) -> float | None:
    stream, container = track.stream, track.container
    if track.format == "mov":
        # Edits and uneven frame times skew this length, so first see if any data is missing.
        index = stream.index_entries
        last = index[len(index) - 1] if len(index) else None
        if last is None or last.pos + last.size <= track.source.byte_count:
            return None
        promised = (stream.duration or 0) * track.tick
    elif track.format == "avi":
        promised = stream.frames * track.tick
    elif track.format == "matroska" and (tagged := _tagged_duration(stream)):
        promised = tagged
    elif track.format in ("matroska", "flv") and not container.streams.audio:
        # With sound, the file's length may be that of the sound.
        promised = (container.duration or 0) / av.time_base
    else:
        return None
    slack = max(0.5, 3 / track.frame_rate)
    return promised if end * track.tick < promised - slack else None


def _tagged_duration(stream: av.VideoStream) -> float | None:
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return None
    return hours * 3600 + minutes * 60 + seconds
