"""Hand the page to Gradio, with its queue, its guards and `/healthz`."""

import os
import sys
import uuid

import gradio as gr
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from cosmos_demo import __version__
from cosmos_demo.settings import home
from cosmos_demo.ui.access import OwnFilesOnly
from cosmos_demo.ui.ask.api import add_ask_endpoint
from cosmos_demo.ui.context import App
from cosmos_demo.ui.full_disk import ExplainFullDisk
from cosmos_demo.ui.generate.api import add_generate_endpoint
from cosmos_demo.ui.gradio_patches import (
    StopStopwatch,
    check_inputs,
    poll_less_often,
    send_whole_updates,
)
from cosmos_demo.ui.kiosk.page import add_kiosk
from cosmos_demo.ui.login_page import RequireLogin, login_of, login_script
from cosmos_demo.ui.logins import Logins
from cosmos_demo.ui.page import add_tabs
from cosmos_demo.ui.preflight import login
from cosmos_demo.ui.theme import launch_look

# Requests wait in the engine manager, which can say why, be stopped, and refuse politely. So
# Gradio lets in more than that does, and keeps threads over for the page's own small events.
_REQUESTS_AT_ONCE, _THREADS, _MOST_QUEUED = 64, 192, 256
_MOST_SESSIONS = 500


def launch(app: App) -> tuple[gr.Blocks, str]:
    settings, run = app.settings, uuid.uuid4().hex
    with gr.Blocks(title="Cosmos Demo", analytics_enabled=False) as page:
        # Before the tabs, or a handler with the same name would take the route.
        add_ask_endpoint(app)
        add_generate_endpoint(app)
        if settings.kiosk:
            add_kiosk(app, run)
        else:
            add_tabs(page, app)
        page.unload(app.visits.leave)
    page.queue(default_concurrency_limit=_REQUESTS_AT_ONCE, max_size=_MOST_QUEUED)
    poll_less_often(page)
    send_whole_updates(page)
    check_inputs(page, refuse_addresses=settings.has_visitors)

    async def health(request: Request) -> JSONResponse:
        facts = {"status": "ok", "version": __version__, "run": run}
        return JSONResponse(facts, headers={"Cache-Control": "no-store"})

    middleware = [Middleware(ExplainFullDisk), Middleware(StopStopwatch)]
    if settings.has_visitors:
        middleware.append(Middleware(OwnFilesOnly, visits=app.visits))
    look, credentials = launch_look(kiosk=settings.kiosk), login(settings)
    if credentials:
        logins = Logins(home() / "logins", *credentials)
        # Outermost, since it tells the others who the visitor is.
        middleware.insert(0, Middleware(RequireLogin, logins, app.profile, app.galleries.folder))
        look["head"] += login_script(app.profile)
    _, url, _ = page.launch(
        server_name=settings.host,
        server_port=settings.port,
        inbrowser=settings.browser and _has_desktop(),
        # So that Gradio's MCP server calls the endpoints with its caller's login.
        auth_dependency=login_of if credentials else None,
        mcp_server=settings.mcp,
        max_file_size=app.profile.limits.max_bytes,
        max_threads=_THREADS,
        state_session_capacity=_MOST_SESSIONS,
        prevent_thread_lock=True,
        quiet=True,
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        app_kwargs={
            "routes": [Route("/healthz", health)],
            "middleware": middleware,
        },
        **look,
    )
    return page, url


def _has_desktop() -> bool:
    """Without one, Python would open a text browser over the terminal."""
    displays = ("DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, displays))
