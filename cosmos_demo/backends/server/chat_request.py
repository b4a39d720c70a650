"""A question as a chat request."""

from typing import Any

from cosmos_demo.backends.server.chat_media import Media, text_part
from cosmos_demo.backends.server.dialects import Dialect, Fields
from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION, Family, Reasoner, Thinking
from cosmos_demo.models.control_tokens import defuse_for_any_model as as_text
from cosmos_demo.models.reasoners.job import Exchange, ReasonJob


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
    if sampling.presence_penalty and dialect.takes_presence_penalty:
        request["presence_penalty"] = sampling.presence_penalty
    if dialect.takes_extras:
        request["top_k"] = sampling.top_k
    if dialect.takes_extras or family.thinking is Thinking.TEMPLATE:
        # An instructed model's template has no switch, so only the server's parser reads it.
        # Off, that parser passes the model's own tags on, and an untagged reply stays an answer.
        keep_tags = dialect.assumes_reasoning and family.thinking is Thinking.INSTRUCTED
        request["chat_template_kwargs"] = {"enable_thinking": job.think and not keep_tags}
    return request


def _messages(job: ReasonJob, family: Family, media: list[Fields]) -> list[Fields]:
    messages: list[dict[str, Any]] = []
    for turn in (*job.history, Exchange(job.question, "")):
        messages.append({"role": "user", "content": [text_part(as_text(turn.question))]})
        messages.append({"role": "assistant", "content": as_text(turn.answer)})
    messages.pop()
    if job.think and family.thinking is Thinking.INSTRUCTED:
        messages[-1]["content"][0]["text"] += f"\n\n{THINKING_INSTRUCTION}"
    messages[0]["content"][:0] = media
    system = [{"role": "system", "content": family.system_prompt}] if family.system_prompt else []
    return system + messages
