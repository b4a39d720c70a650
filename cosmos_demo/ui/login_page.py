"""The login of `--auth`: its page, its cookie, and a guard in front of every route.

Gradio's own forgets every login at a restart, and signs everybody out together.
"""

from contextlib import suppress
from html import escape
from pathlib import Path
from string import Template

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cosmos_demo.errors import UserError
from cosmos_demo.profiles import Profile
from cosmos_demo.settings import on_a_space
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.logins import Logins
from cosmos_demo.ui.theme import STATIC
from cosmos_demo.ui.visits import VISITOR_COOKIE, browser_secret, id_for

# The health check, what the login page is drawn with, and the call that Gradio makes as it starts.
_OPEN = ("/healthz", "/theme.css", "/favicon.ico", "/manifest.json", "/gradio_api/startup-events")
_OPEN_FOLDERS = ("/static/fonts/",)
# The most that browsers allow. The app decides when a login ends.
_COOKIE_SECONDS = 400 * 24 * 3600
_NEVER_CACHED = {"Cache-Control": "no-store"}


def login_of(request: HTTPConnection) -> str | None:
    """The id of the login that `RequireLogin` found."""
    return request.scope.get("cosmos_demo.login")


def login_script(profile: Profile) -> str:
    """For the head of the app's page."""
    script = (STATIC / "login.js").read_text(encoding="utf-8")
    return f"<script{' data-per-login' * profile.has_visitors}>{script}</script>"


class RequireLogin:
    """Middleware. `galleries` is the folder that has a folder for each visitor."""

    def __init__(self, app: ASGIApp, logins: Logins, profile: Profile, galleries: Path) -> None:
        self._app, self._logins, self._profile, self._galleries = app, logins, profile, galleries

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        token = request.cookies.get(_cookie_name(request), "")
        if login := self._logins.find(token):
            scope["cosmos_demo.login"] = login
            # Each login is a visitor of its own, whoever used this browser before. The last wins.
            cookies = "; ".join([*request.headers.getlist("cookie"), f"{VISITOR_COOKIE}={login}"])
            MutableHeaders(scope=scope)["cookie"] = cookies
        response = await self._own_response(request, token, login)
        return await (response or self._app)(scope, receive, send)

    async def _own_response(
        self, request: Request, token: str, login: str | None
    ) -> Response | None:
        path = request.scope["path"].removeprefix(f"{request.scope.get('root_path', '')}/")
        path = f"/{path.removeprefix('/')}"
        if path in ("/login", "/login/") and request.method == "POST":
            return await self._sign_in(request)
        if path == "/login":
            if _wants_a_page(request):
                return RedirectResponse("./", 303)
            return JSONResponse({"login": login and login[:8]}, headers=_NEVER_CACHED)
        if path == "/logout":
            # A link on another site must not be able to end a login.
            if login and request.headers.get("sec-fetch-site") != "cross-site":
                self._logins.end(token)
            return RedirectResponse("./?login=left", 303)
        if login or path in _OPEN or path.startswith(_OPEN_FOLDERS):
            return None
        if path == "/":
            reasons = {
                "left": "You have signed out.",
                "ended": "Your login has ended. Sign in again to go on.",
            }
            return _login_page(reasons.get(request.query_params.get("login", ""), ""))
        return JSONResponse({"detail": "Not authenticated"}, 401)

    async def _sign_in(self, request: Request) -> Response:
        """For the page's form, and for programs, which get what Gradio's own login gives."""
        form = await request.form(max_files=0)
        user, password = str(form.get("username", "")).strip(), str(form.get("password", ""))
        problem, status = "That user name or password is wrong.", 400
        try:
            token = await run_in_threadpool(self._logins.begin, user, password)
        except UserError as error:
            token, status = None, 507
            problem = " ".join(describe_failure(error, self._profile).values())
        if token is None:
            if _wants_a_page(request):
                return _login_page(problem, user, status)
            return JSONResponse({"detail": problem}, status)
        self._hand_over_gallery(request, token)
        response: Response = JSONResponse({"success": True})
        if _wants_a_page(request):
            response = RedirectResponse("./", 303)
        response.headers.append("set-cookie", _cookie(request, token))
        return response

    def _hand_over_gallery(self, request: Request, token: str) -> None:
        """What a browser made before it ever had a login goes to its first one, or it is lost."""
        secret, login = browser_secret(request.cookies), self._logins.find(token)
        if secret and login and not login_of(request):
            with suppress(OSError):
                (self._galleries / id_for(secret)).rename(self._galleries / id_for(login))


def _wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _cookie_name(request: Request) -> str:
    """A browser sends its cookies to every port of a host, where other copies may run."""
    return f"cosmos_demo_login_{request.scope['server'][1]}"


def _cookie(request: Request, token: str) -> str:
    is_secure = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
    scope = "SameSite=Lax; Secure" if is_secure else "SameSite=Lax"
    if is_secure and on_a_space():
        scope = "SameSite=None; Secure; Partitioned"  # It is shown inside the Hub's frame.
    return f"{_cookie_name(request)}={token}; Path=/; Max-Age={_COOKIE_SECONDS}; HttpOnly; {scope}"


def _login_page(message: str, user: str = "", status: int = 200) -> Response:
    page = Template((STATIC / "login.html").read_text(encoding="utf-8")).substitute(
        icon=(STATIC / "icon.svg").read_text(encoding="utf-8"),
        message=escape(message),
        tone="news" if status == 200 else "error",
        user=escape(user),
    )
    return HTMLResponse(page, status, _NEVER_CACHED)
