"""Close the ways in which Gradio would let a visitor reach beyond their own files."""

from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cosmos_demo.ui.visits import Visits, browser_secret

_FILE_ROUTES = ("/gradio_api/file=", "/gradio_api/file/")
# Gradio's own tools: one fetches addresses, one runs ffmpeg, and one writes sessions to disk.
_CLOSED_ROUTES = ("/gradio_api/proxy=", "/gradio_api/process_recording", "/gradio_api/deep_link")


class OwnFilesOnly:
    """Middleware. Gradio alone serves any upload to anybody, and relays any public address."""

    def __init__(self, app: ASGIApp, visits: Visits) -> None:
        self._app = app
        self._visits = visits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._allows(scope):
            await PlainTextResponse("That is not yours to fetch.", 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _allows(self, scope: Scope) -> bool:
        path = scope["path"]
        if found := [(path.index(route), route) for route in _FILE_ROUTES if route in path]:
            at, route = min(found)
            secret = browser_secret(HTTPConnection(scope).cookies)
            return self._visits.may_fetch(Path(path[at + len(route) :]), secret)
        return not any(route in path for route in _CLOSED_ROUTES)
