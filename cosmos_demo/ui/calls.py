"""Let a widget's script call a function directly, outside Gradio's queue."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from starlette.concurrency import run_in_threadpool

Message = dict[str, Any]


def page_call(function: Callable[[Message, gr.Request], Message]) -> Callable[..., Any]:
    """Gradio hands such a call the bare web request, which does not say whose session it is."""

    async def call(data: Any, request: gr.Request) -> Message:
        bare: Any = request
        session = str((await bare.json())["session_hash"])
        message = data if isinstance(data, dict) else {}
        return await run_in_threadpool(function, message, gr.Request(bare, session_hash=session))

    call.__name__ = function.__name__
    return call


def number_in(message: Message, name: str) -> int:
    """One of the page's counters, or 0."""
    return number if isinstance(number := message.get(name), int) else 0
