"""The app's settings. Each flag can also be given as a `COSMOS_DEMO_*` variable."""

import ipaddress
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import platformdirs
from annotated_types import Interval


def from_environment(name: str, default: str | None = None) -> str | None:
    return os.environ.get(f"COSMOS_DEMO_{name.upper()}", "").strip() or default


def switched_on(name: str) -> bool:
    """Only a clear yes counts, since one of the switches turns the guardrail off."""
    return str(from_environment(name)).casefold() in ("1", "true", "yes", "on")


@contextmanager
def variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and afterwards put back what was there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def home() -> Path:
    """The folder for everything that the app stores. Models stay in the Hugging Face cache."""
    named = from_environment("home")
    if named:
        return Path(named).expanduser().absolute()
    return platformdirs.user_data_path("cosmos-demo", appauthor=False)


@dataclass(frozen=True)
class Settings:
    """pydantic fills each field from the flag of the same name, and checks it."""

    host: str = "127.0.0.1"
    # None takes the first free port from 7860.
    port: Annotated[int, Interval(ge=1, le=65535)] | None = None
    model: str | None = None
    backend: str | None = None
    browser: bool = True
    generator: str | None = None
    guardrail: bool = True
    shared: bool = False
    precision: str | None = None
    # USER:PASSWORD. Neither this nor a camera's address, which may hold one, is ever shown.
    auth: str | None = field(default=None, repr=False)
    camera: str | None = field(default=None, repr=False)
    mcp: bool = False
    kiosk: bool = False
    # How long a kiosk waits before it forgets its visitor.
    idle_seconds: Annotated[int, Interval(ge=1, le=3600)] = 60

    @property
    def has_visitors(self) -> bool:
        """Whether people other than the owner may reach the page."""
        return self.shared or self.kiosk or on_a_space() or not is_loopback(self.host)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def on_a_space() -> bool:
    return bool(os.environ.get("SPACE_ID")) or on_zerogpu()


def on_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").casefold() in ("1", "t", "true")
