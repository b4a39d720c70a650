"""Text from users and models, made safe for the page."""

import base64
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt

from cosmos_demo.answers import find_times
from cosmos_demo.workflows.evidence import Span

# No HTML, images or links: a reply must not make the browser fetch anything.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_MARKDOWN.disable(["image", "link", "autolink", "reference"])


def render_markdown(text: str, span: Span | None = None) -> str:
    """Given a video's `span`, each time in the text seeks it, or is flagged as outside it."""
    return str(_MARKDOWN.render(text, {"span": span}))


def render_code(text: str) -> str:
    return f"<pre><code>{escape(text)}</code></pre>"


def plain_text(text: str) -> str:
    """Without Markdown's marks, for a caption."""
    blocks = (block.children or [block] for block in _MARKDOWN.parse(text))
    lines = (
        "".join(" " if "break" in part.type else part.content for part in parts) for parts in blocks
    )
    return " ".join(" ".join(lines).split())


def _render_text(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    text, parts, done = tokens[index].content, [], 0
    for time in find_times(text) if env["span"] and env["span"].duration else []:
        words = escape(text[time.begin : time.end])
        marked = (
            f'<button type="button" class="seek" data-seconds="{time.seconds}">{words}</button>'
        )
        if flag := env["span"].flag(time.seconds):
            marked = f'<span class="outside" data-flag="{flag}">{words}</span>'
        parts += [escape(text[done : time.begin]), marked]
        done = time.end
    return "".join([*parts, escape(text[done:])])


_MARKDOWN.add_render_rule("text", _render_text)


def picture_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def file_url(path: Path) -> str:
    """Relative to the app's root, which only the browser knows."""
    return f"gradio_api/file={quote(path.as_posix())}"
