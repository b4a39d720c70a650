"""What real servers list, count and refuse, for the scripted one to copy.

`make test-servers` holds the vLLM and llama.cpp rules against the real servers. Ollama's were
compared with release 0.24 by hand. LM Studio's come from its documentation.
"""

import base64
import io
from dataclasses import dataclass

import av
from PIL import Image

TEXT_TOKENS, STAMP_TOKENS = 90, 8
OLLAMA, LM_STUDIO = "library", "organization_owner"


@dataclass
class Rules:
    model: str
    owner: str
    context: int | None = None
    # vLLM's release, and its --trust-request-mm-kwargs and --limit-mm-per-prompt.
    version: str = "0.35.0"
    trusting: bool = True
    most_videos: int = 1
    most_pictures: int = 999
    # The share of the frames' tokens that is left after pruning.
    kept: float = 1.0

    def routes(self):
        card = {"id": self.model, "owned_by": self.owner}
        routes = {"GET /v1/models": {"data": [card]}}
        if self.owner == "llamacpp":
            card["meta"] = {"n_ctx": self.context, "n_ctx_train": 262144}
        elif self.owner == LM_STUDIO:
            loaded = [{"id": self.model, "config": {"context_length": self.context}}]
            routes["GET /api/v1/models"] = {"models": [{"loaded_instances": loaded}]}
        elif self.owner == OLLAMA:
            routes["GET /api/version"] = {"version": "0.24.0"}
            routes["POST /api/generate"] = {"done": True, "done_reason": "load"}
            loaded = [{"name": self.model, "context_length": self.context}]
            routes["GET /api/ps"] = {"models": loaded}
        else:
            card["max_model_len"] = self.context
        if self.owner == "vllm":
            routes["GET /version"] = {"version": self.version}
        return routes

    def prompt_tokens(self, request):
        tokens = sum(_tokens(Image.open(contents(part)[0]).size) for part in _of(request, "image"))
        for part in _of(request, "video"):
            frames, size = self._video(request, part)
            tokens += (frames if "edge" in self.model.lower() else -(-frames // 2)) * _tokens(size)
        return TEXT_TOKENS + int(self.kept * tokens)

    def own_reply(self, request, tokens):
        """A status and a body, if the server would not run the model."""
        if self.owner == OLLAMA:
            return self._rendered(request) if request.get("_debug_render_only") else None
        message = self._refusal(request, tokens)
        return message and (400, {"error": {"message": message, "code": 400}})

    def _refusal(self, request, tokens):
        videos, too_long = _of(request, "video"), self.context and tokens > self.context
        if self.owner != "vllm":
            if videos and self.owner in ("llamacpp", LM_STUDIO):
                return "unsupported content[].type"
            return too_long and f"request ({tokens} tokens) exceeds the available context size"
        needs_flag = not self.trusting and tuple(map(int, self.version.split(".")[:2])) >= (0, 31)
        for name in ("mm_processor_kwargs", "media_io_kwargs"):
            if needs_flag and request.get(name):
                return (
                    f"Per-request {name} are disabled by default. "
                    "Start the server with --trust-request-mm-kwargs"
                )
        for kind, most in (("video", self.most_videos), ("image", self.most_pictures)):
            if len(_of(request, kind)) > most:
                return f"At most {most} {kind}(s) may be provided in one prompt."
        indices = _video_options(request).get("frames_indices")
        if indices and len(indices) != len(contents(videos[0])):
            return f"frames_indices length ({len(indices)}) must match number of frames sent"
        return too_long and f"Input length ({tokens}) exceeds model's maximum context length"

    def _video(self, request, part):
        """How many of its frames reach the model, and their size."""
        files, options = contents(part), _video_options(request)
        if part["video_url"]["url"].startswith("data:video/jpeg"):
            most = len(files) if options.get("num_frames") == -1 else 32
            return min(most, len(files)), Image.open(files[0]).size
        with av.open(files[0]) as file:
            video = file.streams.video[0]
            frames, rate, size = video.frames, video.average_rate, (video.width, video.height)
        whole = "fps" in options and "mm_processor_kwargs" in request
        resampled = self.owner == "vllm" and not whole and rate > 2
        return int(frames * 2 / rate) if resampled else frames, size

    def _rendered(self, request):
        """Ollama charges 768 tokens a picture, and drops the oldest parts until the rest fit."""
        room, kept = self.context, []
        for part in reversed(_parts(request)):
            room -= len(part["text"]) // 2 if part["type"] == "text" else 768
            if room < 0:
                break
            kept.insert(0, part.get("text", "[img]"))
        prompt = {"rendered_template": "\n\n".join(kept), "image_count": kept.count("[img]")}
        return 200, {"_debug_info": prompt}


def contents(part):
    """The files in a picture or a video part."""
    files = part[part["type"]]["url"].split(",")[1:]
    return [io.BytesIO(base64.b64decode(file)) for file in files]


def _parts(request):
    lists = (each["content"] for each in request["messages"] if isinstance(each["content"], list))
    return [part for parts in lists for part in parts]


def _of(request, kind):
    return [part for part in _parts(request) if part["type"] == f"{kind}_url"]


def _video_options(request):
    return request.get("media_io_kwargs", {}).get("video", {})


def _tokens(size):
    return round(size[0] / 32) * round(size[1] / 32) + STAMP_TOKENS
