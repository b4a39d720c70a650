"""Give any readable file a form that a browser shows, on the time axis of `read_clip`."""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from cosmos_demo.media import browsers
from cosmos_demo.media.animation import Animation
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.frame_folder import FrameFolder
from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.media.packets import Packets
from cosmos_demo.media.picture import Picture
from cosmos_demo.media.sampling import fit_size, sample_times
from cosmos_demo.media.source import Source, format_seconds
from cosmos_demo.media.video import Video
from cosmos_demo.media.write import new_mp4, write_jpeg, write_mp4

_PICTURE_SIDE = 2048
_VIDEO_SIDE = 960
_FPS = 30
_MAX_FRAMES = 3600
_MAX_KEYFRAMES = 300
_KEYFRAME_COST = 8  # In ordinary frames.
_MAX_REMUX_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Preview:
    path: Path
    is_picture: bool
    note: str = ""  # What the preview lacks, as sentences for the user.


def playable_preview(
    path: str | os.PathLike[str],
    folder: Path,
    *,
    limits: Limits = DEFAULT_LIMITS,
    stop: threading.Event | None = None,
    source_fps: float | None = None,
) -> Preview:
    """The file itself if browsers show it correctly, or else a new MP4 or JPEG in `folder`."""
    source = Source(path, limits, stop, source_fps)
    footage = open_footage(source)
    target = folder / f"preview-{uuid.uuid4().hex}.mp4"
    if isinstance(footage, Picture):
        return _picture_preview(source, footage, target.with_suffix(".jpg"))
    if isinstance(footage, Animation | FrameFolder):
        return Preview(target, False, " ".join(_transcode(source, footage, target)))
    assert isinstance(footage, Video)
    if browsers.plays_file(footage):
        return Preview(source.path, False)
    notes = [] if _remux(footage, target) else _transcode(source, footage, target)
    if footage.sound_codecs:
        notes.append("The preview has no sound.")
    return Preview(target, False, " ".join(notes))


def _picture_preview(source: Source, picture: Picture, target: Path) -> Preview:
    # Decoded even if the original will do, since only that shows whether it is whole.
    [(_, frame)] = picture.frames_at([0], fit_size(picture.size, None, _PICTURE_SIDE))
    if browsers.shows_picture(source, picture):
        return Preview(source.path, True)
    write_jpeg(target, frame)
    return Preview(target, True)


def _remux(video: Video, target: Path) -> bool:
    """Move the compressed frames into an MP4 unchanged, if that is enough and it works."""
    if not browsers.plays_stream_in_mp4(video) or video.source.byte_count > _MAX_REMUX_BYTES:
        return False
    origin = video.timeline.origin
    try:
        with video.open() as track, new_mp4(target) as output:
            stream = output.add_stream_from_template(track.stream)
            started = False
            for pts, packet in Packets(track):
                started = started or packet.is_keyframe
                if started:
                    packet.pts = pts - origin
                    packet.dts = None if packet.dts is None else packet.dts - origin
                    packet.stream = stream
                    output.mux(packet)
    except (av.FFmpegError, ValueError):
        return False
    return started


def _transcode(source: Source, footage: Animation | FrameFolder | Video, target: Path) -> list[str]:
    """Encode a small copy in bounded time, and say what was left out for that."""
    notes, duration, limits = [], footage.duration, source.limits
    size = fit_size(footage.size, None, _VIDEO_SIDE)
    affordable = limits.max_preview_pixels // (footage.size[0] * footage.size[1])
    if isinstance(footage, Video) and footage.can_jump and _frames_in(footage) > affordable:
        count = max(1, min(_MAX_KEYFRAMES, affordable // _KEYFRAME_COST))
        frames = footage.frames_at(sample_times(duration, _FPS, count), size, keyframes_only=True)
        notes.append("The clip is long, so the preview shows only key frames.")
    else:
        frames = footage.frames_at(sample_times(duration, _FPS, _MAX_FRAMES), size)
        if min(duration * _FPS, footage.frame_count) > _MAX_FRAMES:
            notes.append("The clip is long, so the preview has a lower frame rate.")
    deadline = time.monotonic() + limits.max_preview_work_seconds

    def in_time() -> Iterator[tuple[float, np.ndarray]]:
        shown = None
        for moment, frame in frames:
            if shown is not None and time.monotonic() >= deadline:
                notes.append(
                    f"The clip is slow to convert, so the preview stands still after "
                    f"{format_seconds(shown)}."
                )
                return
            # Starting at zero keeps the time axis even if the first frames are lost.
            yield (0.0 if shown is None else moment), frame
            shown = moment
        if shown is None:
            raise source.undecodable()

    write_mp4(target, in_time(), duration, crf=24, preset="superfast")
    return notes


def _frames_in(video: Video) -> float:
    return video.timeline.frame_count or video.duration * video.frame_rate
