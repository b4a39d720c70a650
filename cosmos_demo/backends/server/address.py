"""Where a server is, its key, and how long it is waited for."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cosmos_demo.errors import UserError
from cosmos_demo.settings import from_environment

_LONGEST_TIMEOUT = 86400


@dataclass(frozen=True)
class Address:
    # Up to and including /v1.
    url: str
    key: str = field(default="", repr=False)
    # The variable that holds the key, for messages.
    key_variable: str = ""
    stall_seconds: float = 60
    # The pause before each further try.
    pauses: tuple[float, ...] = (0.5, 1, 2)

    @property
    def label(self) -> str:
        return f"The server at {urlsplit(self.url).netloc}"

    @property
    def root(self) -> str:
        """Where a server's own routes are, beside OpenAI's."""
        return self.url.removesuffix("/v1")

    @property
    def first_token_seconds(self) -> float:
        """A clip has to be encoded first, and maybe behind other people's."""
        return 5 * self.stall_seconds

    def without_key(self, text: str) -> str:
        """Some servers quote the key in their errors."""
        return text.replace(self.key, "[key]") if self.key else text


def address_of(url: str, setting: str) -> Address:
    """Each server has a key of its own, so that none is sent to a server it was not made for."""
    variable, url = f"COSMOS_DEMO_{setting.upper()}_KEY", url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise UserError("That is not a server's address.", "Give one like http://127.0.0.1:8000.")
    if "@" in parts.netloc or parts.query:
        raise UserError(
            "A server's address cannot hold a password or a query.", f"Put its key in {variable}."
        )
    key = from_environment(f"{setting}_key") or ""
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{variable} has characters that no key has.", "Copy the key again.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/models")
    path = path if path.endswith("/v1") else f"{path}/v1"
    return Address(f"{parts.scheme}://{parts.netloc}{path}", key, variable, stall_seconds())


def stall_seconds() -> float:
    text = from_environment("server_timeout") or Address.stall_seconds
    try:
        if 0 < float(text) <= _LONGEST_TIMEOUT:
            return float(text)
    except ValueError:
        pass
    raise UserError(f"COSMOS_DEMO_SERVER_TIMEOUT cannot be {text!r}.", "Give seconds, such as 60.")
