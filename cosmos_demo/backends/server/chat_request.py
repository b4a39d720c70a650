"""A question as a chat request."""

from typing import Any

from cosmos_demo.backends.server.chat_media import Media, text_part
from cosmos_demo.backends.server.dialects import Dialect, Fields
from cosmos_demo.catalog.reasoners import Family, Reasoner, Thinking
from cosmos_demo.catalog.served import is_cosmos_family
from cosmos_demo.models.control_tokens import defuse_thoughts, server_defuser
from cosmos_demo.models.reasoners.job import ReasonJob


def chat_request(model: Reasoner, dialect: Dialect, job: ReasonJob, media: Media) -> Fields:
    family, sampling = model.family, job.sampling
    request = {
        "model": model.id,
        "messages": _messages(job, family, media.parts),
        "max_tokens": job.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "stream": True,
        "stream_options": {"include_usage": True},
        **media.fields,
    }
    if job.seed is not None:
        request["seed"] = job.seed
    if job.schema:
        named = {"name": "answer", "schema": job.schema.closed()}
        request["response_format"] = {"type": "json_schema", "json_schema": named}
    if sampling.presence_penalty and dialect.takes_presence_penalty:
        request["presence_penalty"] = sampling.presence_penalty
    if dialect.takes_extras:
        request["top_k"] = sampling.top_k
    if dialect.takes_extras or family.thinking is Thinking.TEMPLATE:
        # An instructed model's template has no switch, so only the server's parser reads it.
        # Off, that parser passes the model's own tags on, and an untagged reply stays an answer.
        keep_tags = dialect.assumes_reasoning and family.thinking is Thinking.INSTRUCTED
        # But vLLM holds a schema back until the thought ends only if that parser is on.
        switch = job.think and (bool(job.schema) or not keep_tags)
        request["chat_template_kwargs"] = {"enable_thinking": switch}
    return request


def _messages(job: ReasonJob, family: Family, media: list[Fields]) -> list[Fields]:
    messages: list[dict[str, Any]] = []
    as_text = server_defuser(cosmos=is_cosmos_family(family))
    for turn in job.turns(family):
        messages.append({"role": "user", "content": [text_part(as_text(turn.question))]})
        messages.append({"role": "assistant", "content": as_text(defuse_thoughts(turn.answer))})
    messages.pop()
    messages[0]["content"][:0] = media
    system = as_text(job.system_prompt(family))
    return [{"role": "system", "content": system}, *messages] if system else messages
