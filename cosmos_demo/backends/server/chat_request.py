"""A question as a chat request. It carries the sampled frames, and never the user's file."""

import base64
import math
import threading
from typing import Any

from cosmos_demo.backends.server.dialects import Dialect, Fields
from cosmos_demo.catalog.reasoners import (
    PIXELS_PER_TOKEN,
    THINKING_INSTRUCTION,
    Family,
    Reasoner,
    Thinking,
)
from cosmos_demo.media import Clip, jpeg_bytes, mp4_bytes
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.memo import Memo
from cosmos_demo.models.control_tokens import defuse_for_any_model as as_text
from cosmos_demo.models.reasoners.job import Exchange, ReasonJob

# The models read times to a tenth of a second.
_MOST_SECONDS_OFF = 0.06
_TOKEN_SIDE = math.isqrt(PIXELS_PER_TOKEN)
# A conversation sends its clip with every question.
_PACKED: Memo[tuple[list[Fields], Fields]] = Memo(8)


def chat_request(
    model: Reasoner, dialect: Dialect, job: ReasonJob, stop: threading.Event
) -> Fields:
    family, sampling = model.family, job.sampling
    media, for_video = _PACKED.get(
        (job.clip_key, family, dialect), lambda: _media(job.clip, family, dialect), stop
    )
    request = {
        "model": model.id,
        "messages": _messages(job, family, media),
        "max_tokens": job.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "stream": True,
        "stream_options": {"include_usage": True},
        **for_video,
    }
    if sampling.presence_penalty and dialect.takes_presence_penalty:
        request["presence_penalty"] = sampling.presence_penalty
    if dialect.takes_extras:
        request["top_k"] = sampling.top_k
    # Even where the template has no switch: it also tells the server's parser what to expect.
    if dialect.takes_extras or family.thinking is Thinking.TEMPLATE:
        request["chat_template_kwargs"] = {"enable_thinking": job.think}
    return request


def _messages(job: ReasonJob, family: Family, media: list[Fields]) -> list[Fields]:
    messages: list[dict[str, Any]] = []
    for turn in (*job.history, Exchange(job.question, "")):
        messages.append({"role": "user", "content": [_text(as_text(turn.question))]})
        messages.append({"role": "assistant", "content": as_text(turn.answer)})
    messages.pop()
    if job.think and family.thinking is Thinking.INSTRUCTED:
        messages[-1]["content"][0]["text"] += f"\n\n{THINKING_INSTRUCTION}"
    messages[0]["content"][:0] = media
    system = [{"role": "system", "content": family.system_prompt}] if family.system_prompt else []
    return system + messages


def _media(clip: Clip, family: Family, dialect: Dialect) -> tuple[list[Fields], Fields]:
    frames, times = clip.frames, clip.times
    if len(frames) <= 1:
        return [_picture(jpeg_bytes(frame)) for frame in frames], {}
    step = (times[-1] - times[0]) / (len(times) - 1)
    # A server counts a video's times from zero at one rate, whatever the file says.
    true_as_a_video = all(
        abs(at * step - time) <= _MOST_SECONDS_OFF for at, time in enumerate(times)
    )
    if not dialect.takes_video or (dialect.takes_many_pictures and not true_as_a_video):
        # Pictures are not paired as frames are, so they would cost twice the tokens.
        pixels = family.total_pixels and family.total_pixels / family.frames_per_token / len(frames)
        size = fit_size((frames[0].shape[1], frames[0].shape[0]), pixels, None)
        if pixels:
            # A server rounds each side to whole tokens, and rounding up could pass its limit.
            size = (
                size[0] // _TOKEN_SIDE * _TOKEN_SIDE or size[0],
                size[1] // _TOKEN_SIDE * _TOKEN_SIDE or size[1],
            )
        stamped = (
            (_text(f"<{time:.1f} seconds>"), _picture(jpeg_bytes(frame, size)))
            for time, frame in zip(times, frames, strict=True)
        )
        return [item for pair in stamped for item in pair], {}
    # As the processors do. A server would rather drop the odd frame.
    frames = frames + frames[-1:] * (-len(frames) % family.frames_per_token)
    url = _data_url("video/mp4", mp4_bytes(frames, 1 / step))
    media = [{"type": "video_url", "video_url": {"url": url}, **dialect.video_fields(len(frames))}]
    if not true_as_a_video:
        listed = ", ".join(f"{time:.1f}" for time in times)
        media.append(_text(f"The true times of these frames, in seconds, are {listed}. Use them."))
    return media, dialect.request_fields(len(frames))


def _text(text: str) -> Fields:
    return {"type": "text", "text": text}


def _picture(jpeg: bytes) -> Fields:
    return {"type": "image_url", "image_url": {"url": _data_url("image/jpeg", jpeg)}}


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
