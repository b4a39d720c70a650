"""A clip as the parts of a chat request. They carry the sampled frames, never the user's file."""

import base64
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cosmos_demo.backends.server.dialects import Dialect, Encoding, Fields
from cosmos_demo.catalog.reasoners import PIXELS_PER_TOKEN, Family
from cosmos_demo.catalog.served import is_cosmos_family
from cosmos_demo.media import Clip, jpeg_bytes, mp4_bytes
from cosmos_demo.media.sampling import Size, fit_size
from cosmos_demo.models.control_tokens import server_defuser
from cosmos_demo.models.reasoners.job import View, time_stamp

# The models read times to a tenth of a second.
_MOST_SECONDS_OFF = 0.06
_TOKEN_SIDE = math.isqrt(PIXELS_PER_TOKEN)
# What a frame and its time stamp cost at the very least, in any model.
_FEWEST_TOKENS_A_FRAME = 8


@dataclass(frozen=True)
class Media:
    parts: list[Fields]
    # About what the frames add to the prompt, and rather less than more.
    tokens: int
    # What goes into the request beside the messages.
    fields: Fields = field(default_factory=dict)


def encodings_for(views: Sequence[View], family: Family, dialect: Dialect) -> list[Encoding]:
    """The encodings that give the model every frame at its true time, best first."""
    # Other models take no video, or do not stamp its frames with their times.
    only_pictures = Encoding.PICTURES in dialect.encodings and not is_cosmos_family(family)
    videos = [view.clip for view in views if not view.is_still]
    if not videos or only_pictures:
        return [Encoding.PICTURES]
    clip = videos[0]
    # A request states its frames' number and times once, for all of its videos.
    if not all(_same_times(clip, other) for other in videos[1:]):
        return [Encoding.PICTURES]
    unfit = {
        Encoding.MP4_WITH_NFRAMES: not _evenly_spaced(clip, _rate(clip)),
        # At a fractional rate, the server's rounding can lose a frame.
        Encoding.MP4_WITH_FPS: not _evenly_spaced(clip, _whole_rate(clip)),
    }
    return [encoding for encoding in dialect.encodings if not unfit.get(encoding)]


def encode(clip: Clip, family: Family, encoding: Encoding) -> Media:
    return _ENCODERS[encoding](clip, family)


def encode_views(views: Sequence[View], family: Family, encoding: Encoding) -> Media:
    """Each after its name, if it has one, and within its share of the family's pixels."""
    parts: list[Fields] = []
    tokens, fields = 0, Fields()
    as_text = server_defuser(cosmos=is_cosmos_family(family))
    for view in views:
        pixels = family.total_pixels and family.total_pixels // len(views)
        own = Encoding.PICTURES if view.is_still else encoding
        media = encode(view.clip, replace(family, total_pixels=pixels), own)
        if view.name:
            parts += [text_part(as_text(view.introduction)), *media.parts, text_part("\n")]
        else:
            parts += media.parts
        tokens, fields = tokens + media.tokens, fields or media.fields
    return Media(parts, tokens, fields)


def text_part(text: str) -> Fields:
    return {"type": "text", "text": text}


def _pictures(clip: Clip, family: Family) -> Media:
    count = len(clip.frames)
    # Pictures are not paired as frames are, so they would cost twice the tokens.
    shares = count * family.frames_per_token if count > 1 else 1
    size = fit_size(_size(clip), family.total_pixels and family.total_pixels / shares, None)
    if family.total_pixels and count > 1:
        # A server rounds each side to whole tokens, and rounding up could pass its limit.
        width, height = (side // _TOKEN_SIDE * _TOKEN_SIDE or side for side in size)
        size = (width, height)
    parts = []
    for time, frame in zip(clip.times, clip.frames, strict=True):
        if count > 1:
            parts.append(text_part(time_stamp(time)))
        parts.append(_media_part("image_url", "image/jpeg", jpeg_bytes(frame, size)))
    return Media(parts, _tokens(family, count, size))


def _jpeg_list(clip: Clip, family: Family) -> Media:
    clip = _padded(clip, family)
    milliseconds = [round(time * 1000) for time in clip.times]
    video = {
        "num_frames": -1,
        "fps": 1000,
        "frames_indices": milliseconds,
        "total_num_frames": max(milliseconds[-1] + 1, len(milliseconds)),
        "do_sample_frames": False,
    }
    part = _media_part("video_url", "video/jpeg", *map(jpeg_bytes, clip.frames))
    return Media([part], _video_tokens(clip, family), {"media_io_kwargs": {"video": video}})


def _mp4_with_nframes(clip: Clip, family: Family) -> Media:
    padded = _padded(clip, family)
    part = _mp4_part(padded.frames, _rate(clip)) | {"nframes": len(padded.frames)}
    return Media([part], _video_tokens(padded, family))


def _mp4_with_num_frames(clip: Clip, family: Family) -> Media:
    padded = _padded(clip, family)
    parts = [_mp4_part(padded.frames, _rate(clip))]
    if not _evenly_spaced(clip, _rate(clip)):
        listed = ", ".join(f"{time:.1f}" for time in clip.times)
        parts.append(
            text_part(f"The true times of these frames, in seconds, are {listed}. Use them.")
        )
    fields = {"media_io_kwargs": {"video": {"num_frames": len(padded.frames)}}}
    return Media(parts, _video_tokens(padded, family), fields)


def _mp4_with_fps(clip: Clip, family: Family) -> Media:
    padded, rate = _padded(clip, family), _whole_rate(clip)
    # With `fps` alone, the vLLM inside a NIM would sample the frames again at 2 a second.
    fields = {
        "media_io_kwargs": {"video": {"fps": float(rate)}},
        "mm_processor_kwargs": {"do_sample_frames": False},
    }
    return Media([_mp4_part(padded.frames, rate)], _video_tokens(padded, family), fields)


_ENCODERS: Mapping[Encoding, Callable[[Clip, Family], Media]] = {
    Encoding.PICTURES: _pictures,
    Encoding.JPEG_LIST: _jpeg_list,
    Encoding.MP4_WITH_NFRAMES: _mp4_with_nframes,
    Encoding.MP4_WITH_NUM_FRAMES: _mp4_with_num_frames,
    Encoding.MP4_WITH_FPS: _mp4_with_fps,
}


def _rate(clip: Clip) -> float:
    return (len(clip.times) - 1) / (clip.times[-1] - clip.times[0])


def _whole_rate(clip: Clip) -> int:
    return max(1, round(_rate(clip)))


def _evenly_spaced(clip: Clip, rate: float) -> bool:
    """A server counts an MP4's times from zero at one rate, whatever the file says."""
    return all(abs(at / rate - time) <= _MOST_SECONDS_OFF for at, time in enumerate(clip.times))


def _same_times(one: Clip, other: Clip) -> bool:
    if len(one.times) != len(other.times):
        return False
    return bool(np.allclose(one.times, other.times, rtol=0, atol=_MOST_SECONDS_OFF))


def _padded(clip: Clip, family: Family) -> Clip:
    """Repeats an odd last frame, as the models' processors do. A server would drop it."""
    extra = -len(clip.frames) % family.frames_per_token
    return replace(
        clip,
        frames=clip.frames + clip.frames[-1:] * extra,
        times=clip.times + clip.times[-1:] * extra,
    )


def _size(clip: Clip) -> Size:
    return clip.frames[0].shape[1], clip.frames[0].shape[0]


def _video_tokens(clip: Clip, family: Family) -> int:
    return _tokens(family, len(clip.frames) // family.frames_per_token, _size(clip))


def _tokens(family: Family, count: int, size: Size) -> int:
    visual = math.prod(side // _TOKEN_SIDE for side in size) if is_cosmos_family(family) else 0
    return count * (visual + _FEWEST_TOKENS_A_FRAME)


def _mp4_part(frames: list[np.ndarray], rate: float) -> Fields:
    return _media_part("video_url", "video/mp4", mp4_bytes(frames, rate))


def _media_part(kind: str, mime_type: str, *contents: bytes) -> Fields:
    data = b",".join(map(base64.b64encode, contents)).decode()
    return {"type": kind, kind: {"url": f"data:{mime_type};base64,{data}"}}
