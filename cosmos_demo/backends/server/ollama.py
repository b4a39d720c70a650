"""Fit a question to Ollama, which drops the oldest frames of a long prompt and says nothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from cosmos_demo.backends.server.chat_media import encode_views
from cosmos_demo.backends.server.chat_request import chat_request
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import OLLAMA, Encoding, Fields
from cosmos_demo.backends.server.faults import Fault
from cosmos_demo.backends.server.json_values import as_object, objects_in, positive
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.catalog.served import within_context
from cosmos_demo.media import Clip
from cosmos_demo.models.reasoners.job import ReasonJob, time_stamp
from cosmos_demo.run import RunContext


def fit_to_ollama(
    connection: Connection, model: Reasoner, job: ReasonJob, run: RunContext
) -> tuple[Reasoner, ReasonJob]:
    """The model with the context that Ollama gave it, and the job with the frames that fit."""
    address, whole = connection.address, job

    def post(path: str, body: Fields) -> Any:
        return connection.call(lambda: connection.client.post(path, body=body, cast_to=object), run)

    def frames_kept(job: ReasonJob) -> int:
        """Asks for the prompt that the model would get, without running the model."""
        request = chat_request(
            model, OLLAMA, job, encode_views(job.views, model.family, Encoding.PICTURES)
        )
        del request["stream_options"]
        request |= {"stream": False, "max_tokens": 1, "_debug_render_only": True}
        prompt = as_object(as_object(post("/chat/completions", request)).get("_debug_info"))
        count = job.frame_count
        if not prompt:
            return count  # An old release, which cannot say.
        kept = positive(prompt.get("image_count")) or 0
        opening = f"“{job.clip_name}”" if job.also else time_stamp(job.clip.times[0])
        rendered = str(prompt.get("rendered_template")).replace("\u200b", "")
        return kept - 1 if kept == count > 1 and opening not in rendered else kept

    # Only a loaded model has a context. A request with no prompt loads it.
    post(f"{address.root}/api/generate", {"model": model.id, "stream": False})
    for loaded in objects_in(connection.look_up(f"{address.root}/api/ps", run.stop), "models"):
        if loaded.get("name") == model.id:
            family = within_context(model.family, positive(loaded.get("context_length")))
            if family.frames < model.family.frames:
                job = _with_frames(whole, family.frames)
            model = replace(model, family=family)
    while job.clip.frames and (kept := frames_kept(job)) < job.frame_count:
        if kept < len(job.views):
            raise Fault(
                f"{address.label} has no room for a single frame{' of each view' * bool(job.also)} "
                "beside this conversation.",
                f"Start a new conversation. {OLLAMA.lost_frames_advice}",
            )
        job = _with_frames(whole, kept)
    if (count := job.frame_count) < whole.frame_count:
        run.note(
            f"Ollama's context has room for {count} of the {whole.frame_count} frames, so the "
            f"model sees that many, spread over the clip. {OLLAMA.lost_frames_advice}"
        )
    return model, job


def _with_frames(job: ReasonJob, count: int) -> ReasonJob:
    each = max(1, count // (1 + len(job.also)))
    also = tuple(replace(view, clip=_thinned(view.clip, each)) for view in job.also)
    return replace(job, clip=_thinned(job.clip, each), also=also)


def _thinned(clip: Clip, count: int) -> Clip:
    last = len(clip.frames) - 1
    picks = np.linspace(last, 0, min(count, last + 1)).round().astype(int)[::-1]
    return replace(
        clip, frames=[clip.frames[at] for at in picks], times=[clip.times[at] for at in picks]
    )
