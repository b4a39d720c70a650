"""The `{name}` places in a prompt. Prompts hold JSON too, so `str.format` cannot fill them."""

import re
from collections.abc import Mapping

# The first branch passes over LaTeX such as \boxed{answer}.
_BRACES = re.compile(r"\\(?:boxed|text)\{|\{([^{}\n]+)\}")


def placeholders(text: str) -> list[str]:
    """Each name once, in the order written. Braces around anything but one word are just text."""
    return [name for name in dict.fromkeys(_BRACES.findall(text)) if name.isidentifier()]


def fill(text: str, values: Mapping[str, object]) -> str:
    """Braces that name none of `values` stay as they are, and so do braces inside a value."""
    return _BRACES.sub(lambda found: str(values.get(found[1], found[0])), text)
