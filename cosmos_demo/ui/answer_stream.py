"""Send the page a running turn as server-sent events.

Yielding it through Gradio costs the app and the browser several times as much, and a model on the
CPU loses that time. The finished turn still arrives through Gradio.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from cosmos_demo.ui.visits import browser_secret

if TYPE_CHECKING:
    from cosmos_demo.ui.ask.turn import Turn

_SECONDS_BETWEEN_UPDATES, _SECONDS_BETWEEN_UPDATES_ON_A_CPU = 0.2, 0.5
# A browser has only six connections to a host, so the stream ends now and then and is opened again.
_SECONDS_PER_CONNECTION = 5


class AnswerStreams:
    """A turn goes only to the browser that asked. Without cookies, its random id protects it."""

    def __init__(self) -> None:
        self._turns: WeakValueDictionary[tuple[str, str | None], Turn] = WeakValueDictionary()
        self.route = Route("/answers/{id}", self._respond)

    def add(self, turn: "Turn", owner: str | None) -> None:
        self._turns[turn.id, owner] = turn

    async def _respond(self, request: Request) -> Response:
        if not await request.app.is_authenticated(request):
            return Response(status_code=401)
        turn_id, secret = request.path_params["id"], browser_secret(request.cookies)
        turn = self._turns.get((turn_id, secret)) or self._turns.get((turn_id, None))
        if turn is None or not turn.running:
            return Response(status_code=204)  # Tells the browser not to connect again.
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(_updates(turn), headers=headers, media_type="text/event-stream")


async def _updates(turn: "Turn") -> AsyncIterator[str]:
    sent, end = None, time.monotonic() + _SECONDS_PER_CONNECTION
    while time.monotonic() < end and (view := turn.view())["running"]:
        if view != sent:
            sent = view
            yield f"retry: 20\ndata: {json.dumps(view)}\n\n"
        slowly = turn.on_cpu and (turn.reasoning or turn.answer)
        await asyncio.sleep(
            _SECONDS_BETWEEN_UPDATES_ON_A_CPU if slowly else _SECONDS_BETWEEN_UPDATES
        )
