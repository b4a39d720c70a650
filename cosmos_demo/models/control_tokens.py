"""Keep what a user typed as text, even where it spells one of a tokenizer's control tokens."""

import re
from collections.abc import Callable
from typing import Any

_ZERO_WIDTH_SPACE = "\u200b"
_USUAL_CONTROLS = re.compile(r"<\|[^|<>\s]+\|>|</?(think|image|video|s|\w+_\w+)>")


def defuser(tokenizer: Any, *more: str) -> Callable[[str], str]:
    """The tokenizer's own sanitizing would also break the tags that the app itself adds."""
    controls = {*tokenizer.get_added_vocab(), *more}
    tags = sorted((token for token in controls if token[0] in "<["), key=len, reverse=True)
    if not tags:
        return str
    return _breaking(re.compile("|".join(map(re.escape, tags))))


def defuse_for_any_model(text: str) -> str:
    """For a server, whose tokenizer is not at hand."""
    return _breaking(_USUAL_CONTROLS)(text)


def _breaking(pattern: re.Pattern[str]) -> Callable[[str], str]:
    return lambda text: pattern.sub(lambda tag: tag[0][0] + _ZERO_WIDTH_SPACE + tag[0][1:], text)
