"""Fetch the pictures, clips and actions that jobs give as addresses, each only once."""

import hashlib
import re
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx2

from cosmos_demo.errors import UserError
from cosmos_demo.proxies import check_proxies
from cosmos_demo.run import RunContext
from cosmos_demo.storage import atomically
from cosmos_demo.units import format_bytes

_SILENT_SECONDS = 30


def is_address(place: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", place, re.IGNORECASE))


def download(address: str, folder: Path, run: RunContext) -> Path:
    """Messages and the file's name leave out the address's query, which may hold a key."""
    remedy = "Check the address, or download the file and give its path."
    try:
        parts = urlsplit(address)
    except ValueError:
        raise UserError("It is not a valid address.", remedy) from None
    name = re.sub(r"[^\w.-]", "_", PurePosixPath(parts.path).name, flags=re.ASCII)[-80:]
    file = folder / f"{hashlib.sha256(ascii(address).encode()).hexdigest()[:12]}-{name}"
    if file.exists():
        return file
    if parts.scheme not in ("http", "https"):
        raise UserError(f"The app cannot fetch {parts.scheme}:// addresses.", remedy)
    check_proxies()
    try:
        with httpx2.stream("GET", address, follow_redirects=True, timeout=_SILENT_SECONDS) as reply:
            reply.raise_for_status()
            with atomically(file) as draft, draft.open("wb") as opened:
                for piece in reply.iter_bytes():
                    run.check()
                    opened.write(piece)
                    run.progress(f"Downloading {name}", detail=format_bytes(opened.tell()))
    except httpx2.HTTPStatusError as error:
        problem = f"{parts.hostname} answered HTTP {error.response.status_code} for {name}."
        raise UserError(problem, remedy) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        raise UserError(f"{name} could not be downloaded from {parts.hostname}.", remedy) from None
    return file
