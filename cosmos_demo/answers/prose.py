"""Prose without its decoration."""

import re

_DECORATION = re.compile(r"""</?answer>|\\boxed|\\text|[*_`#"“”{}$]|(?<!\w)'|'(?!\w)""")
_SPACES = re.compile(r"[^\S\n]+")
_SENTENCE_END = re.compile(r"(?<=[.!?]) |\n")
LABEL = r"(?:final )?(?:verdict|answer|conclusion|decision|score|rating)"
_LABELLED = re.compile(
    rf"\b{LABEL}(?: is\b ?:?| ?:)|^[^\w\n]*+{LABEL} ?$", re.IGNORECASE | re.MULTILINE
)


def plain(text: str) -> str:
    """`text` without emphasis or quotes, and with single spaces."""
    return _SPACES.sub(" ", _DECORATION.sub(" ", text.replace("’", "'"))).strip()


def sentences(text: str) -> list[str]:
    """The lines and sentences that hold a word, each with its closing punctuation."""
    return [each.strip() for each in _SENTENCE_END.split(text) if re.search(r"\w", each)]


def declarations(text: str) -> list[str]:
    """The sentence after each label or heading such as "Conclusion", in `plain` text."""
    return [first for part in _LABELLED.split(text)[1:] for first in sentences(part)[:1]]
