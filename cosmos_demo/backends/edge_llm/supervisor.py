"""Run a command, and end it and all that it started once standard input closes.

The app holds the other end of that pipe, which closes however the app ends. This file is run as a
script, in a process group of its own.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_SECONDS_TO_LEAVE = 5
_PR_SET_PDEATHSIG = 1


def main(command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=_die_with_parent)

    def end_child() -> None:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_LEAVE)
        os.killpg(0, signal.SIGKILL)

    def watch_app() -> None:
        os.read(0, 1)
        end_child()

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=end_child).start())
    threading.Thread(target=watch_app, daemon=True).start()
    if (status := child.wait()) < 0:
        print(f"It was ended by {signal.Signals(-status).name}.", flush=True)
    os.killpg(0, signal.SIGKILL)


def _die_with_parent() -> None:
    """For when this process is killed together with the app."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
