"""A video's packets, each with a usable timestamp."""

import math
from collections.abc import Iterator
from functools import cached_property

import av

from cosmos_demo.media.container import HIGHEST_FPS, Track
from cosmos_demo.media.joined import has_second_movie

# A broadcast's clock can jump either way, and a jump cannot be told from a pause.
_BROADCAST_FORMATS = ("mpegts", "mpeg")
_LONGEST_PAUSE_SECONDS = 10
# A shorter step back is jitter, or a reordered frame that is wrongly marked as a keyframe.
_SHORTEST_RESTART_SECONDS = 0.5
_MOST_UNITS_AHEAD = 32
# An SEI unit is where a stream marks any other point that it can be entered at.
_IDR, _SEI = 5, 6


class Packets:
    """Iterates from the container's current position until the data ends or turns unreadable."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self.damaged = False
        # Whether the clock started over, as it does where two recordings were joined.
        self.restarted = False
        # Each forward jump of the clock that was closed up: its timestamp and its length.
        self.pauses: list[tuple[int, int]] = []
        # Whether a stream that the header does not list appeared part-way.
        self.late_stream = False
        # Where in the file the last packet began.
        self.position = 0

    def __iter__(self) -> Iterator[tuple[int, av.Packet]]:
        """Each packet with its `pts`. Both that and its `duration` are always set."""
        track = self._track
        longest_pause = _LONGEST_PAUSE_SECONDS / track.tick
        shortest_restart = _SHORTEST_RESTART_SECONDS / track.tick
        counted, has_display_times = not track.has_timestamps, track.has_display_times
        is_broadcast = track.format in _BROADCAST_FORMATS
        shift, last_dts, latest, end = 0, None, -math.inf, 0
        for packet in self._with_durations():
            pts, dts = packet.pts, packet.dts
            if not has_display_times or pts is None:
                pts = dts
            if counted or pts is None:
                pts = end - shift
            elif is_broadcast:
                step = 0 if dts is None or last_dts is None else dts - last_dts
                # If reordered frames have already crossed a pause, the clock is one, and it stays.
                if jumps := min(step, pts + shift - end) > longest_pause:
                    self.pauses.append((end, pts + shift - end))
                if jumps or step < 0:
                    shift = end - pts
                last_dts = last_dts if dts is None else dts
            # Within one recording, a keyframe is shown after every frame stored before it.
            elif packet.is_keyframe and pts + shift < latest - shortest_restart:
                if track.format != "mov":
                    shift, self.restarted = end - pts, True
                elif self._is_joined_mp4:
                    return  # FFmpeg hides the second recording, or reads it in the wrong place.
            packet.pts = pts = pts + shift
            packet.dts = None if dts is None else dts + shift
            latest, end = max(latest, pts), max(end, pts + (packet.duration or 0))
            self.position = packet.pos or self.position
            yield pts, packet

    @cached_property
    def _is_joined_mp4(self) -> bool:
        """If not, a step back in time comes from an edit list, which FFmpeg has applied."""
        return has_second_movie(self._track.source)

    def _with_durations(self) -> Iterator[av.Packet]:
        track = self._track
        frame_ticks = max(1, round(1 / (track.frame_rate * track.tick)))
        shortest = 1.0
        if not track.has_timestamps:
            # Where a later header states no rate, the parser gives each frame one tick.
            shortest = 0.5 / (HIGHEST_FPS * float(track.stream.time_base or 1))
        trusted = track.trusts_durations
        doubtful, seen_a_keyframe = track.stream.codec_context.name == "h264", False
        for packet in self._demux():
            if packet.is_keyframe and doubtful and seen_a_keyframe:
                packet.is_keyframe = _can_start_h264(bytes(packet), track)
            seen_a_keyframe |= packet.is_keyframe
            if not trusted or (packet.duration or 0) < shortest:
                packet.duration = frame_ticks
            yield packet

    def _demux(self) -> Iterator[av.Packet]:
        try:
            for packet in self._track.container.demux(self._track.stream):
                self._track.source.check()
                if packet.size:
                    self.damaged |= packet.is_corrupt
                    yield packet
        except IndexError:
            self.late_stream = True  # PyAV trips on it, though only after the last packet.
        except (av.FFmpegError, OSError):
            self.damaged = True


def _can_start_h264(data: bytes, track: Track) -> bool:
    """FFmpeg calls some plain I-frames keyframes, and then shows nothing when it starts at one."""
    header = track.stream.codec_context.extradata or b""
    if len(header) > 4 and header[0] == 1:
        width, at, units = (header[4] & 3) + 1, 0, list[int]()
        while at + width < len(data) and len(units) < _MOST_UNITS_AHEAD:
            units.append(data[at + width])
            at += width + int.from_bytes(data[at : at + width])
    else:
        units = [unit[0] for unit in data.split(b"\0\0\1", _MOST_UNITS_AHEAD)[1:] if unit]
    return any(unit & 31 in (_IDR, _SEI) for unit in units)
