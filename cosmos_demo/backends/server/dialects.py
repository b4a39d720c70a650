"""What each kind of server wants in a request. Each is a small piece of data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]


def _nothing(frames: int) -> Fields:
    return {}


@dataclass(frozen=True)
class Dialect:
    name: str
    # A server that takes no video gets each frame as a picture, after its time.
    takes_video: bool = True
    takes_many_pictures: bool = True
    # top_k and the thinking switch, which are not in OpenAI's schema.
    takes_extras: bool = True
    takes_presence_penalty: bool = True
    # What keeps it from sampling a video of that many frames again: on the video, on the request.
    video_fields: Callable[[int], Fields] = _nothing
    request_fields: Callable[[int], Fields] = _nothing


EDGE_LLM = Dialect(
    "TensorRT Edge-LLM",
    takes_presence_penalty=False,
    video_fields=lambda frames: {"nframes": frames},
)
VLLM = Dialect(
    "vLLM",
    request_fields=lambda frames: {
        "media_io_kwargs": {"video": {"num_frames": frames}},
        "mm_processor_kwargs": {"do_sample_frames": False},
    },
)
NIM = Dialect(
    "NIM",
    takes_many_pictures=False,
    request_fields=lambda frames: {"media_io_kwargs": {"video": {"num_frames": frames}}},
)
OTHER = Dialect("an OpenAI-compatible server", takes_video=False, takes_extras=False)

# By `owned_by` in /v1/models. NIM wraps vLLM, and is known by a route of its own.
BY_OWNER: Mapping[str, Dialect] = {"tensorrt-edgellm": EDGE_LLM, "vllm": VLLM}
# For `--server-dialect`, where a gateway hides what is behind it.
BY_NAME: Mapping[str, Dialect] = {"edge-llm": EDGE_LLM, "vllm": VLLM, "nim": NIM, "other": OTHER}
