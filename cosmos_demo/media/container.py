"""Open a video file with FFmpeg's libraries, or say why it is not one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from cosmos_demo.errors import UserError
from cosmos_demo.media.source import Source

# These hold frames and no timestamps.
_RAW_FORMATS = (
    *("h264", "hevc", "vvc", "obu", "av1", "m4v", "mpegvideo"),
    *("mjpeg", "jpeg_pipe", "mpjpeg"),
)
# These store frames in decoding order and do not say when each is shown.
_DECODING_ORDER_FORMATS = ("avi", "asf")
_VIDEO_FORMATS = (
    *("mov", "matroska", "avi", "mpegts", "mpeg", "flv", "asf", "ogg", "mxf", "nut", "ivf"),
    *("dv", "rm", "wtv", "dhav", "yuv4mpegpipe"),
)
# Let in only so that they can be refused by name.
_SOUND_FORMATS = ("mp3", "wav", "flac", "aac", "aiff", "caf", "amr", "ac3")
# No format listed can name another file, and no protocol is allowed should one try.
_OPEN_OPTIONS = {
    "format_whitelist": ",".join(_RAW_FORMATS + _VIDEO_FORMATS + _SOUND_FORMATS),
    "protocol_whitelist": "none",
}
_PLAYLIST_STARTS = (b"#extm3u", b"ffconcat", b"[playlist]", b"file ", b"v=0")
_ASSUMED_FPS = 25
# Outside these, a raw stream's header gives its clock's rate or nonsense, not a frame rate.
_LOWEST_FPS, HIGHEST_FPS = 0.1, 999
_ARTWORK = Disposition.attached_pic | Disposition.timed_thumbnails


@dataclass(frozen=True)
class Track:
    """The main video stream of an open file."""

    source: Source
    container: InputContainer
    stream: av.VideoStream
    ignores_timestamps: bool = False

    @property
    def format(self) -> str:
        return self.container.format.name.split(",")[0]

    @property
    def has_timestamps(self) -> bool:
        """If not, frames are timed by counting them at `frame_rate`."""
        return self.format not in _RAW_FORMATS and not self.ignores_timestamps

    @property
    def has_display_times(self) -> bool:
        return self.has_timestamps and self.format not in _DECODING_ORDER_FORMATS

    @property
    def stated_rate(self) -> float | None:
        """The frame rate in the header of a stream with no timestamps, if it is plausible."""
        rate = float(self.stream.codec_context.framerate or 0)
        return rate if _LOWEST_FPS <= rate <= HIGHEST_FPS else None

    @property
    def frame_rate(self) -> float:
        if self.has_timestamps:
            return float(self.stream.guessed_rate or _ASSUMED_FPS)
        return self.source.fps or self.stated_rate or _ASSUMED_FPS

    @property
    def trusts_durations(self) -> bool:
        """A raw stream's parser works them out from its header, for fields and repeats too."""
        return self.has_timestamps or (self.format in _RAW_FORMATS and bool(self.stated_rate))

    @property
    def tick(self) -> float:
        """Seconds in one unit of the timestamps that `Packets` gives."""
        if not self.trusts_durations:
            return 1 / self.frame_rate
        tick = float(self.stream.time_base or 1)
        if self.has_timestamps or not self.stated_rate:
            return tick
        return tick * self.stated_rate / self.frame_rate


@contextmanager
def open_track(source: Source, ignore_timestamps: bool = False) -> Iterator[Track]:
    pixel_limit = source.limits.max_frame_pixels
    with source.open() as file:
        try:
            container = av.open(
                file, "r", container_options=_OPEN_OPTIONS, metadata_errors="replace"
            )
        except (av.FFmpegError, OSError) as error:
            raise _why_not_video(source) from error
        with container:
            stream = _main_stream(source, container)
            source.check_pixels(stream.width, stream.height, pixel_limit)
            # Holds even if the size changes part-way. Decoders count their padding against it.
            stream.codec_context.options = {"max_pixels": str(min(2 * pixel_limit, 2**31 - 1))}
            for other in container.streams:
                if other.index != stream.index:
                    other.discard = Discard.all
            yield Track(source, container, stream, ignore_timestamps)


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Without cover art and thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & _ARTWORK]


def _main_stream(source: Source, container: InputContainer) -> av.VideoStream:
    streams = video_streams(container)
    if not streams:
        if not container.streams.audio:
            raise _why_not_video(source)
        raise UserError(
            f"{source.name} has no video stream, only sound.", "Choose a video or a picture."
        )
    decodable = [stream for stream in streams if stream.codec_context is not None]
    if not decodable:
        raise UserError(
            f"{source.name} uses a video codec that cannot be decoded.",
            "Export it as an H.264 MP4.",
        )
    return max(
        decodable,
        key=lambda stream: (
            Disposition.default in stream.disposition,
            stream.width * stream.height,
        ),
    )


def _why_not_video(source: Source) -> UserError:
    text = source.head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if source.head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return UserError(
            f"{source.name} is incomplete: it was cut off before its index was written, "
            "or the index is damaged.",
            "Let the recording or download finish, then copy it again.",
        )
    if text.startswith(_PLAYLIST_STARTS) or b"<mpd" in text:
        return UserError(
            f"{source.name} is a playlist that points at other files, not a video.",
            "Choose the video file itself.",
        )
    if text.startswith((b"<!doctype html", b"<html")):
        return UserError(
            f"{source.name} is a web page, not a video.",
            "Download the video itself rather than the page that shows it.",
        )
    return UserError(
        f"{source.name} is not a video or a picture in a known format, or it is damaged.",
        "Use MP4, MOV, WebM, MKV, AVI, JPEG, PNG, WebP or HEIC.",
    )
