"""Changes to Gradio's private parts, each for one page only. docs/dependencies.md lists them."""

from typing import Any

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cosmos_demo.ui.theme import STATIC

_SECONDS_BETWEEN_POLLS = 0.05
_FIRST_SCRIPT = b"<script>window.gradio_config"


def poll_less_often(page: gr.Blocks) -> None:
    """Gradio polls its queue a thousand times a second, which slows a model on the CPU."""
    page._queue.sleep_when_free = _SECONDS_BETWEEN_POLLS
    # This loop sends `gr.Progress` bars, which the page does not use.
    page._queue.progress_update_sleep_when_free = 1


def send_whole_updates(page: gr.Blocks) -> None:
    """Send the page whole values, where Gradio would send each as a change to the one before.

    Its script applies a change in place. When two arrive together, the first is overwritten before
    the page has read it, and an update that is sent only once is lost.
    """
    keep_track = page.handle_streaming_diffs

    def whole(
        block_fn: Any,
        data: list[Any],
        session_hash: str | None,
        run: str | None,
        final: bool,
        simple_format: bool = False,
    ) -> list[Any]:
        follows_one = run in page.pending_diff_streams.get(session_hash, {})
        if final or simple_format or not follows_one or block_fn.api_visibility != "private":
            return keep_track(block_fn, data, session_hash, run, final, simple_format)
        values = keep_track(block_fn, data, session_hash, run, final, simple_format=True)
        return [[("replace", [], value)] for value in values]

    page.handle_streaming_diffs = whole  # type: ignore[method-assign]


def check_inputs(page: gr.Blocks, *, refuse_addresses: bool) -> None:
    """Look at a call's inputs before Gradio does.

    Gradio downloads an address that is sent in place of a file, to any kind of input. And over
    plain HTTP it wants every input, though a program may not know of an endpoint's newer ones.
    """
    preprocess = page.preprocess_data

    async def checked(block_fn: Any, inputs: list[Any], *more: Any, **named: Any) -> Any:
        if refuse_addresses and _names_an_address(inputs):
            message = "This app does not fetch addresses. Upload the file itself."
            raise gr.Error(message, print_exception=False)
        if block_fn.api_visibility == "public":
            inputs = [*inputs, *(block.value for block in block_fn.inputs[len(inputs) :])]
        return await preprocess(block_fn, inputs, *more, **named)

    page.preprocess_data = checked  # type: ignore[method-assign]


def _names_an_address(value: Any) -> bool:
    if isinstance(value, dict):
        return "://" in str(value.get("path")) or _names_an_address(list(value.values()))
    return isinstance(value, list | tuple) and any(map(_names_an_address, value))


class StopStopwatch:
    """Middleware that runs `static/stopwatch.js` before Gradio's scripts. `head=` is too late."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._script = b"<script>%s</script>" % (STATIC / "stopwatch.js").read_bytes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_script(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif body := message.get("body"):
                message["body"] = body.replace(_FIRST_SCRIPT, self._script + _FIRST_SCRIPT, 1)
            await send(message)

        is_the_page = scope.get("method") == "GET" and scope["path"].endswith("/")
        await self._app(scope, receive, send_with_script if is_the_page else send)
