"""Calls to one server. They run on an event loop, where a wait can be cancelled at any point."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import wait
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import openai

from cosmos_demo.backends.server.address import Address
from cosmos_demo.backends.server.faults import FAILURES, Fault, explain, stalled
from cosmos_demo.backends.server.json_values import as_object
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Emit, Progress
from cosmos_demo.proxies import check_proxies
from cosmos_demo.run import RunContext
from cosmos_demo.settings import is_loopback

_POLL_SECONDS = 0.05
_CONNECT_SECONDS, _LEAST_SECONDS_FOR_A_LOOKUP = 5, 10
_starting = threading.Lock()

Value = TypeVar("Value")


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.client = openai.AsyncOpenAI(
            base_url=address.url,
            # Never left out, or the client would send OPENAI_API_KEY.
            api_key=address.key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=_http_client(address),
        )

    def call(
        self, request: Callable[[], Awaitable[Value]], run: RunContext, seconds: float | None = None
    ) -> Value:
        """Wait for a request that is not streamed, and try it again after a passing fault."""
        patience = seconds or self.address.first_token_seconds
        calling = self.retrying(lambda: self.within(patience, request()), run.emit)
        return self.wait_for(calling, run.stop)

    def wait_for(self, work: Coroutine[Any, Any, Value], stop: threading.Event) -> Value:
        """Setting `stop` cancels `work`, which closes its connection."""
        with _starting:
            future = asyncio.run_coroutine_threadsafe(work, _loop())
        try:
            while not wait([future], _POLL_SECONDS).done:
                if stop.is_set():
                    raise Stopped
            return future.result()
        finally:
            future.cancel()

    async def within(self, seconds: float, call: Awaitable[Value]) -> Value:
        """Raises nothing but a `Fault`."""
        try:
            async with asyncio.timeout(seconds):
                return await call
        except TimeoutError:
            raise stalled(self.address, seconds) from None
        except FAILURES as error:
            # With no cause, since a traceback in a log could quote the key.
            raise explain(error, self.address) from None

    async def get(self, path: str) -> Any:
        seconds = max(_LEAST_SECONDS_FOR_A_LOOKUP, self.address.stall_seconds / 2)
        return await self.within(seconds, self.client.get(path, cast_to=object))

    def look_up(self, path: str, stop: threading.Event | None = None) -> dict[str, Any]:
        """The object at a route that only some servers have. Empty if this one lacks it."""
        try:
            return as_object(self.wait_for(self.get(path), stop or threading.Event()))
        except Fault:
            return {}

    async def retrying(
        self,
        attempt: Callable[[], Awaitable[Value]],
        emit: Emit,
        may_repeat: Callable[[], bool] = lambda: True,
    ) -> Value:
        pauses = self.address.pauses
        for number, pause in enumerate(pauses, start=2):
            try:
                return await attempt()
            except Fault as fault:
                if not (fault.passing and may_repeat()):
                    raise
                detail = f"{fault.passing}, try {number} of {len(pauses) + 1}"
                emit(Progress("Waiting for the server", detail=detail))
                await asyncio.sleep(max(pause, fault.retry_after))
        return await attempt()


def _http_client(address: Address) -> httpx2.AsyncClient:
    # The system's proxy cannot reach this machine's loopback.
    is_remote = not is_loopback(urlsplit(address.url).hostname or "")
    try:
        return openai.DefaultAsyncHttpxClient(trust_env=is_remote)
    except (ValueError, httpx2.InvalidURL):
        pass  # Its message quotes the proxy's address, which may hold a password.
    check_proxies()
    raise UserError("The proxy settings cannot be used.", "Check the variables that end in _proxy.")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cosmos-demo-servers", daemon=True).start()
    return loop
