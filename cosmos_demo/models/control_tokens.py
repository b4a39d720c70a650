"""Keep what a user typed as text, even where it spells one of a tokenizer's control tokens."""

import re
from collections.abc import Callable, Collection
from typing import Any

# They open no turn and stand for no picture, and NVIDIA's prompts are written with them.
FORMAT_TAGS = ("<think>", "</think>", "<answer>", "</answer>")

_ZERO_WIDTH_SPACE = "\u200b"
# Those of the Cosmos models' tokenizers, and the marks that servers put in place of a picture.
_KNOWN_CONTROLS = (
    r"<\|[^|<>\s]+\|>|\[(?:/?INST|img-[0-9]+)\]"
    r"|</?(?:s|img|image|video|tool_call|tool_response|SPECIAL_[0-9]+|__\w+__)>"
)
_COSMOS_CONTROLS = re.compile(_KNOWN_CONTROLS)
# For other models, <end_of_turn> cannot be told from a prompt's own <start_time>.
_LIKELY_CONTROLS = re.compile(rf"{_KNOWN_CONTROLS}|<global-img>|</?[^\W_]*+_\w+>")


def defuser(tokenizer: Any, *more: str, keep: Collection[str] = ()) -> Callable[[str], str]:
    """The tokenizer's own sanitizing would also break the tags that the app itself adds."""
    controls = {*tokenizer.get_added_vocab(), *more} - {*keep}
    tags = sorted((token for token in controls if token[0] in "<["), key=len, reverse=True)
    if not tags:
        return str
    return _breaking(re.compile("|".join(map(re.escape, tags))))


def server_defuser(*, cosmos: bool) -> Callable[[str], str]:
    """For a server, whose tokenizer is not at hand. It keeps the `FORMAT_TAGS`."""
    return _breaking(_COSMOS_CONTROLS if cosmos else _LIKELY_CONTROLS)


def defuse_thoughts(text: str) -> str:
    """For text that asks for no thought. A chat template cuts an earlier answer at such a tag."""
    return _breaking(re.compile("</?think>"))(text)


def _breaking(pattern: re.Pattern[str]) -> Callable[[str], str]:
    return lambda text: pattern.sub(lambda tag: tag[0][0] + _ZERO_WIDTH_SPACE + tag[0][1:], text)
