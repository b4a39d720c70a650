"""What current Chrome, Edge, Firefox and Safari all show correctly."""

from cosmos_demo.media.decode import Keyframes
from cosmos_demo.media.picture import Picture
from cosmos_demo.media.source import Source
from cosmos_demo.media.video import Video

# Servers choose the content type by the suffix, so it has to match.
_PICTURE_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "GIF": (".gif",),
    "WEBP": (".webp",),
}
_MAX_PICTURE_PIXELS = 50 * 10**6
_MAX_VIDEO_PIXELS = 4096 * 2304
_H264_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")
_MAX_START_SECONDS = 0.04


def shows_picture(source: Source, picture: Picture) -> bool:
    return (
        source.path.suffix.lower() in _PICTURE_SUFFIXES.get(picture.format or "", ())
        and picture.mode in ("1", "L", "LA", "P", "RGB", "RGBA")
        and (picture.turn is None or picture.format == "JPEG")
        and picture.size[0] * picture.size[1] <= _MAX_PICTURE_PIXELS
        and not picture.warnings
    )


def plays_file(video: Video) -> bool:
    """Whether the file plays as it is, with the player's clock reading the clip's own times."""
    head, suffix = video.source.head, video.source.path.suffix.lower()
    if suffix in (".mp4", ".m4v"):
        supported = (
            head[4:8] == b"ftyp"
            and head[8:12] != b"qt  "
            and plays_stream_in_mp4(video)
            and video.sound_codecs <= {"aac", "mp3"}
        )
    else:
        supported = (
            suffix == ".webm"
            and video.format == "matroska"
            and b"webm" in head[:64]
            and video.codec in ("vp8", "vp9")
            and _has_plain_frames(video)
            and not video.geometry.is_turned
            and video.sound_codecs <= {"opus", "vorbis"}
        )
    return (
        supported
        and video.declares_duration
        and video.stream_count == 1
        and not (video.timeline.restarted or video.timeline.unread_recording)
        and abs(video.timeline.origin * video.timeline.tick) <= _MAX_START_SECONDS
    )


def plays_stream_in_mp4(video: Video) -> bool:
    return (
        video.codec == "h264"
        and video.profile in _H264_PROFILES
        and video.has_display_times
        and video.keyframes is Keyframes.CLOSED  # Chromium fails to seek in the other kinds.
        and _has_plain_frames(video)
    )


def _has_plain_frames(video: Video) -> bool:
    return (
        video.pixel_format in ("yuv420p", "yuvj420p")
        and video.has_ordinary_colour
        and video.geometry.pixel_aspect == 1
        and video.size[0] * video.size[1] <= _MAX_VIDEO_PIXELS
        and not video.geometry.is_mirrored
        and not video.interlaced
        and not (video.damaged or video.timeline.promised)
    )
