"""Wait for the Hub's library in a way that Stop can end."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from cosmos_demo.errors import Stopped
from cosmos_demo.run import RunContext

POLL_SECONDS = 0.25
Value = TypeVar("Value")


def until_stopped(
    call: Callable[[], Value], run: RunContext, meanwhile: Callable[[], object] = lambda: None
) -> Value:
    """A stalled read cannot be interrupted, so Stop leaves `call` behind on a thread of its own."""
    outcome: Future[Value] = Future()

    def main() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=main, name="cosmos-demo-download", daemon=True).start()
    while not wait([outcome], POLL_SECONDS).done and not run.cancels_downloads:
        meanwhile()
    if run.cancels_downloads:
        raise Stopped
    return outcome.result()
