"""Video files, read with PyAV."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import av
import numpy as np

from cosmos_demo.media.colour import is_ordinary_colour
from cosmos_demo.media.container import Track, open_track, video_streams
from cosmos_demo.media.contrast import UNCHANGED, Contrast
from cosmos_demo.media.decode import Decoder, Keyframes
from cosmos_demo.media.pixels import contrast_of, needs_contrast, sample_of
from cosmos_demo.media.render import Geometry, Renderer
from cosmos_demo.media.sampling import Size
from cosmos_demo.media.source import Source, format_seconds
from cosmos_demo.media.timeline import measure
from cosmos_demo.units import count_of

_FRAMES_FOR_CONTRAST = 9


class Video:
    """What a video really holds, judged by its packets and its first frame."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.timeline = measure(source)
        self.duration = self.timeline.duration
        self.frame_count = self.timeline.frame_count or sys.maxsize
        self.damaged = self.timeline.damaged
        with self.open() as track:
            decoder = Decoder(track, self.timeline)
            frame = decoder.first_frame()
            if frame is None:
                raise source.undecodable()
            source.check_pixels(frame.width, frame.height, source.limits.max_frame_pixels)
            self.keyframes = decoder.keyframe_kind()
            self.format = track.format
            self.frame_rate = track.frame_rate
            self.has_display_times = track.has_display_times
            self._header_warnings = [*_rate_warnings(track), *_stream_warnings(track)]
            self.codec = track.stream.codec_context.codec.canonical_name
            self.profile = track.stream.profile
            self.declares_duration = bool(track.container.duration)
            self.stream_count = len(track.container.streams.video)
            self.sound_codecs = {
                sound.codec_context.codec.canonical_name if sound.codec_context else "unknown"
                for sound in track.container.streams.audio
            }
            self.geometry = Geometry.of(track.stream, frame)
        self.size = self.geometry.shown_size(frame)
        self.pixel_format = frame.format.name
        self.interlaced = frame.interlaced_frame
        self.has_ordinary_colour = is_ordinary_colour(frame.color_trc, frame.color_primaries)
        self.contrast = self._measure_contrast(frame) if needs_contrast(frame) else UNCHANGED

    def open(self) -> AbstractContextManager[Track]:
        return open_track(self.source, self.timeline.ignores_timestamps)

    @property
    def can_jump(self) -> bool:
        return self.keyframes is not Keyframes.GRADUAL

    @property
    def warnings(self) -> list[str]:
        name, timeline, found = self.source.name, self.timeline, []
        length = format_seconds(self.duration)
        if timeline.unread_recording:
            found.append(
                f"{name} is several files joined end to end, and only its first {length} could "
                "be read. Use each file alone, or join them in a video editor."
            )
        elif timeline.promised:
            found.append(
                f"{name} is cut short or damaged: only {length} "
                f"of its {format_seconds(timeline.promised)} could be read."
            )
        elif self.damaged:
            found.append(f"{name} is damaged, so some frames may be missing or garbled.")
        if timeline.late_stream:
            found.append(f"{name} has another stream that begins part-way, which is not read.")
        if pauses := timeline.pauses:
            total = format_seconds(sum(seconds for _, seconds in pauses))
            found.append(
                f"{name} has {count_of(len(pauses), 'long pause')} with no frames, {total} in "
                f"all. That was taken out, so times after {format_seconds(pauses[0][0])} are "
                "earlier than on the recording's own clock."
            )
        return [*found, *self._header_warnings, *self.contrast.warnings(name)]

    def frames_at(
        self, targets: Sequence[float], size: Size, keyframes_only: bool = False
    ) -> Iterator[tuple[float, np.ndarray]]:
        renderer = Renderer(self.geometry, size, self.contrast)
        with self.open() as track:
            decoder = Decoder(track, self.timeline)
            if keyframes_only:
                frames = decoder.keyframes_near(targets)
            else:
                frames = decoder.frames_at(targets, self.interlaced, self.can_jump)
            for time, frame in frames:
                try:
                    pixels = renderer.render(frame)
                except av.FFmpegError:
                    self.damaged = True
                else:
                    yield time, pixels
            self.damaged |= decoder.damaged

    def _measure_contrast(self, first: av.VideoFrame) -> Contrast:
        """From the whole clip, so that every part and every preview of it looks the same."""
        targets = np.linspace(0, self.duration, _FRAMES_FOR_CONTRAST).tolist()
        with self.open() as track:
            decoder = Decoder(track, self.timeline)
            frames = decoder.frames_at(targets, self.interlaced, self.can_jump)
            alike = (frame for _, frame in frames if frame.format.name == self.pixel_format)
            return contrast_of([sample_of(frame) for frame in alike] or [sample_of(first)], first)


def _rate_warnings(track: Track) -> list[str]:
    name, given = track.source.name, track.source.fps
    if track.has_timestamps:
        unused = f"{name} has timestamps of its own, so the source frame rate is not used."
        return [unused] if given else []
    if given:
        return []
    return [
        f"{name} has no timestamps, so its times assume {track.frame_rate:.4g} frames a second"
        f"{', as its header says' if track.stated_rate else ''}. If that is wrong, set the source "
        "frame rate (in the Ask tab's settings, or --source-fps), or convert it to MP4 at its "
        "real rate."
    ]


def _stream_warnings(track: Track) -> list[str]:
    streams = [stream.index for stream in video_streams(track.container)]
    if len(streams) < 2:
        return []
    return [
        f"{track.source.name} has {len(streams)} video streams, and only number "
        f"{streams.index(track.stream.index) + 1} ({track.stream.width}×{track.stream.height}) "
        "is read. To use another, save it as a file of its own."
    ]
