"""Keep the app's calls to this machine off the proxy, and let downloads go through it."""

from urllib.parse import urlsplit
from urllib.request import getproxies

from cosmos_demo.errors import UserError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_variables(host: str) -> dict[str, str]:
    """The proxy settings in a form that httpx accepts, with loopback and `host` excepted.

    Gradio calls the app's own address as it starts and for MCP, and reads only the environment.
    """
    if not getproxies():
        return {}
    direct = [*getproxies().get("no", "").replace(",", " ").split(), *_LOOPBACK, host]
    # httpx fails on an IPv6 range, and on an IPv6 address in brackets.
    usable = (each.strip("[]") for each in direct if not ("::" in each and "/" in each))
    # Windows and macOS may have these as system settings, which no_proxy alone would hide.
    proxies = {name: url.replace("socks://", "socks5://") for name, url in _proxies().items()}
    return proxies | {"no_proxy": ",".join(dict.fromkeys(usable))}


def check_proxies() -> None:
    for name, url in _proxies().items():
        scheme = url.rpartition("://")[0].lower()
        if scheme not in ("", "http", "https", "socks5", "socks5h"):
            raise UserError(
                f"{name} names a {scheme}:// proxy, which the app cannot use.",
                "Give an http:// or socks5:// one, or unset the variable.",
            )
        try:
            _ = urlsplit(url if scheme else f"http://{url}").port
        except ValueError:
            # Neither quoted nor chained, since it may hold a password.
            raise UserError(
                f"{name} is not a proxy's address.", "Give one like http://proxy.example.com:3128."
            ) from None


def _proxies() -> dict[str, str]:
    used = ("http", "https", "all")
    return {f"{kind}_proxy": url for kind, url in getproxies().items() if kind in used}
