"""What is wrong with the settings, found before anything slow, and what the owner should know."""

import errno
import socket
from importlib.util import find_spec

from cosmos_demo.catalog import Generator, Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.hub import has_token
from cosmos_demo.media.camera import Camera
from cosmos_demo.proxies import check_proxies
from cosmos_demo.settings import Settings, is_loopback, on_a_space
from cosmos_demo.workflows.feeds import SharedCamera


def check_settings(settings: Settings, manager: Manager) -> None:
    _check_address(settings)
    check_proxies()
    login(settings)
    if settings.mcp and not find_spec("mcp"):
        raise UserError("--mcp needs a package that is missing.", 'Run: pip install "gradio[mcp]"')
    # A server is not asked yet: it may still be starting.
    if settings.model and manager.hosts(Reasoner):
        manager.reasoner(settings.model)
    if settings.generator and manager.hosts(Generator):
        manager.generator(settings.generator)


def login(settings: Settings) -> tuple[str, str] | None:
    if settings.auth is None:
        return None
    user, _, password = settings.auth.partition(":")
    if not (user and password):
        raise UserError("--auth lacks a user or a password.", "Give it as USER:PASSWORD.")
    return user, password


def shared_camera(settings: Settings) -> SharedCamera | None:
    return SharedCamera(Camera(settings.camera)) if settings.camera else None


def owner_notes(settings: Settings) -> list[str]:
    notes = [_token_note(settings)]
    if not settings.guardrail:
        notes.append("The guardrail is off: prompts are not screened.")
    if not (is_loopback(settings.host) or settings.auth or on_a_space()):
        notes.append(
            f"Warning: it listens on {settings.host} with no login, so anybody on the network can "
            f"use this machine's models{' and watch its camera' * bool(settings.camera)}. "
            "Add --auth USER:PASSWORD."
        )
    return list(filter(None, notes))


def _token_note(settings: Settings) -> str:
    if not on_a_space() or settings.model or has_token():
        return ""
    return (
        "This Space has no HF_TOKEN, so it uses only models that are open to all. For "
        "Cosmos-Reason2 on a GPU, its owner can accept that model's licence and add the secret."
    )


def _check_address(settings: Settings) -> None:
    """Gradio would report every such fault as a lack of free ports."""
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, settings.port or 0), family=family).close()
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            problem = f"Port {settings.port} is in use or reserved."
            raise UserError(problem, "Give another with --port, or leave it out.") from error
        raise UserError(
            f"{settings.host!r} is not an address of this machine.",
            "Give --host 127.0.0.1 for this machine alone, or 0.0.0.0 for the network.",
        ) from error
