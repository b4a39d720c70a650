"""What each kind of server accepts in a request."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

Fields = dict[str, Any]


class Encoding(Enum):
    """A way to put a clip's frames into a request. `chat_media` writes each one."""

    # Each frame as a picture, after its time. Any model and nearly any server takes this.
    PICTURES = auto()
    # One video made of JPEGs, with each frame's time.
    JPEG_LIST = auto()
    # An MP4, with the field that stops the server from sampling it again.
    MP4_WITH_NFRAMES = auto()
    MP4_WITH_NUM_FRAMES = auto()
    MP4_WITH_FPS = auto()


@dataclass(frozen=True)
class Dialect:
    name: str
    # Best first. The next one is used if an encoding cannot hold a clip's times, or is refused.
    encodings: tuple[Encoding, ...] = (Encoding.PICTURES,)
    # top_k and the thinking switch, which are not in OpenAI's schema.
    takes_extras: bool = True
    takes_presence_penalty: bool = True
    # With the thinking switch on, it reports even a reply with no think tags as reasoning.
    assumes_reasoning: bool = False
    # How to make it take video, if it gets only pictures and could do better.
    video_advice: str = ""
    # What to do if its token count shows that frames were lost.
    lost_frames_advice: str = "Use fewer frames, or raise its limits on context and media."


EDGE_LLM = Dialect(
    "TensorRT Edge-LLM",
    (Encoding.MP4_WITH_NFRAMES, Encoding.PICTURES),
    takes_presence_penalty=False,
)
VLLM = Dialect("vLLM", (Encoding.JPEG_LIST, Encoding.PICTURES), assumes_reasoning=True)
# Earlier releases accept a JPEG list but ignore its times, and stamp one frame a second.
FIRST_VLLM_WITH_FRAME_TIMES = (0, 20)
OLD_VLLM = replace(
    VLLM,
    encodings=(Encoding.PICTURES,),
    video_advice="Video needs vLLM 0.20 or later. If this is one and a gateway hides its "
    "/version, add --server-dialect vllm.",
)
_PRUNING = "NIM prunes most of a video's tokens unless it is started with NIM_VIDEO_PRUNING_RATE=0."
# It takes five pictures at most.
NIM_1 = Dialect("NIM", (Encoding.MP4_WITH_NUM_FRAMES,), lost_frames_advice=_PRUNING)
NIM_2 = replace(NIM_1, encodings=(Encoding.MP4_WITH_FPS, Encoding.PICTURES))
LLAMA_CPP = Dialect("llama.cpp")
OTHER = Dialect("an OpenAI-compatible server", takes_extras=False)
LM_STUDIO = replace(OTHER, name="LM Studio")
OLLAMA = replace(
    OTHER,
    name="Ollama",
    lost_frames_advice="Start Ollama with OLLAMA_CONTEXT_LENGTH=65536 to fit more.",
)

# By `owned_by` in /v1/models. NIM and Ollama are known by routes of their own.
BY_OWNER: Mapping[str, Dialect] = {
    "tensorrt-edgellm": EDGE_LLM,
    "vllm": VLLM,
    "llamacpp": LLAMA_CPP,
    "organization_owner": LM_STUDIO,
}
# For `--server-dialect`, where a gateway hides what is behind it.
BY_NAME: Mapping[str, Dialect] = {"edge-llm": EDGE_LLM, "vllm": VLLM, "nim": NIM_1, "other": OTHER}
