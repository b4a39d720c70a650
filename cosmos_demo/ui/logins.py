"""Who has signed in. Logins are kept on disk, so that they outlast a restart."""

import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path

from cosmos_demo.storage import write_json

FORMAT = 1
_DAY = 24 * 3600
_SECONDS_KEPT_UNUSED = 30 * _DAY


class Logins:
    """A file for each login, whose time of change says when it was last used.

    Its name is the password hashed with the browser's token. So the folder gives away neither,
    and a new password ends every login.
    """

    def __init__(self, folder: Path, user: str, password: str) -> None:
        self._folder = folder
        self._credentials = _as_bytes(f"{user}:{password}")
        for file in folder.glob("*.json"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _SECONDS_KEPT_UNUSED:
                    file.unlink()

    def begin(self, user: str, password: str) -> str | None:
        """A token for the browser to keep, or None if the user or the password is wrong."""
        if not hmac.compare_digest(_as_bytes(f"{user}:{password}"), self._credentials):
            return None
        token = secrets.token_hex(32)
        write_json(self._file(token), {"format": FORMAT})
        return token

    def find(self, token: str) -> str | None:
        """The login's id, if it still holds."""
        file = self._file(token)
        try:
            unused = time.time() - file.stat().st_mtime
        except OSError:
            return None
        if unused > _SECONDS_KEPT_UNUSED:
            return None
        if unused > _DAY:
            with suppress(OSError):
                file.touch()
        return file.stem

    def end(self, token: str) -> None:
        self._file(token).unlink(missing_ok=True)

    def _file(self, token: str) -> Path:
        digest = hmac.digest(_as_bytes(token), self._credentials, "sha256")
        return self._folder / f"{digest.hex()}.json"


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
