"""Have Qwen3Guard judge a prompt."""

import re
import threading
from typing import Any

import torch

from cosmos_demo.errors import UserError
from cosmos_demo.models.control_tokens import defuser
from cosmos_demo.run import check

_MOST_REPLY_TOKENS = 48
_MOST_TOKENS = 8192


def objection_to(prompt: str, model: Any, tokenizer: Any, stop: threading.Event) -> str:
    """Empty if the prompt passes. As in NVIDIA's guardrail, a controversial one does."""
    messages = [{"role": "user", "content": defuser(tokenizer)(prompt)}]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    inputs = tokenizer([text], return_tensors="pt").to(model.device)
    length = inputs.input_ids.shape[1]
    if length > _MOST_TOKENS:
        return f"at {length:,} tokens it is too long to be screened"
    with model.get_decoder().register_forward_pre_hook(lambda *_: check(stop)), torch.no_grad():
        output = model.generate(
            inputs.input_ids,
            attention_mask=inputs.attention_mask,
            max_new_tokens=_MOST_REPLY_TOKENS,
            do_sample=False,
        )
    return read_finding(tokenizer.decode(output[0, length:], skip_special_tokens=True))


def read_finding(reply: str) -> str:
    label = re.search(r"Safety:\s*(Safe|Unsafe|Controversial)\b", reply)
    if label is None:
        raise UserError(
            "Qwen3Guard gave no verdict that can be read.", "Reword the prompt and try again."
        )
    if label[1] != "Unsafe":
        return ""
    categories = re.search(r"Categories:[ \t]*(\S.*)", reply)
    return "it was judged unsafe" + (f" ({categories[1].strip()})" if categories else "")
