"""One Edge-LLM server on loopback, from its start to its end."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from cosmos_demo.backends.edge_llm.installation import own_environment
from cosmos_demo.backends.edge_llm.store import folder
from cosmos_demo.backends.server.address import Address, stall_seconds
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.faults import Fault
from cosmos_demo.catalog.reasoners import MOST_PICTURE_TOKENS, Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress
from cosmos_demo.hardware import EdgeLlm
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_duration

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_POLL_SECONDS = 0.2
_SECONDS_TO_END = 10
_LONGEST_START_SECONDS = 2 * 3600
_PLANNED = re.compile(r"Building (\d+) engines")
_BUILDING = re.compile(r"Building component (\S+)")


class DidNotStart(UserError):
    pass


class Process:
    def __init__(self, installed: EdgeLlm, model: Reasoner, checkpoint: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        # It keeps web pages out, and tells this server from another that took the port.
        key = secrets.token_hex(16)
        self.connection = Connection(
            Address(f"http://127.0.0.1:{port}/v1", key, stall_seconds=stall_seconds(), pauses=())
        )
        family, self._model = model.family, model
        # Its defaults are 1,024 tokens for a whole video, and every network interface.
        media_tokens = max(MOST_PICTURE_TOKENS, min(family.clip_tokens, family.context_tokens))
        # It would cut each frame of a fixed size into many tiles, as it does a picture.
        each = media_tokens if family.total_pixels else family.clip_tokens // family.frame_limit
        options = {
            "host": "127.0.0.1",
            "port": port,
            "api-key": key,
            "served-model-name": model.id,
            "cache-dir": folder() / "engines",
            "max-input-len": family.context_tokens - family.max_tokens,
            "max-kv-cache-capacity": family.context_tokens,
            "max-image-tokens": media_tokens,
            "max-image-tokens-per-image": each,
        }
        command = [installed.command, checkpoint, *(f"--{o}={v}" for o, v in options.items())]
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", _SUPERVISOR, *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=own_environment(),
            start_new_session=True,
        )
        self._reaping = threading.Lock()
        self._last_lines: deque[str] = deque(maxlen=2)
        self._planned, self._components = 0, list[str]()
        self._reader = threading.Thread(target=self._read_log, name="edge-llm-log", daemon=True)
        self._reader.start()

    def is_running(self) -> bool:
        # Not reaped until `end`, so that its pid cannot pass to another process before the kill.
        exited = os.WEXITED | os.WNOHANG | os.WNOWAIT
        with self._reaping:
            unreaped = self._supervisor.returncode is None
            return unreaped and os.waitid(os.P_PID, self._supervisor.pid, exited) is None

    def wait_until_ready(self, run: RunContext) -> None:
        """It listens only once its engines are built and loaded."""
        started = time.monotonic()
        while self.is_running() and (waited := time.monotonic() - started) < _LONGEST_START_SECONDS:
            with suppress(Fault):
                self.connection.wait_for(self.connection.get("/models"), run.stop)
                return
            run.emit(self._progress(waited))
            time.sleep(_POLL_SECONDS)
            run.check()
        raise DidNotStart(f"Its server did not start. {self.last_log_lines()}".strip())

    def last_log_lines(self) -> str:
        self._reader.join(1)
        return self.connection.address.without_key(" ".join(self._last_lines))[-400:]

    def end(self) -> None:
        assert self._supervisor.stdin is not None
        self._supervisor.stdin.close()
        deadline = time.monotonic() + _SECONDS_TO_END
        while self.is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 4)
        with self._reaping:
            if self._supervisor.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._supervisor.pid, signal.SIGKILL)
                self._supervisor.wait()

    def _progress(self, waited: float) -> Progress:
        so_far, begun = f"{format_duration(round(waited))} so far", len(self._components)
        if not (begun and self._planned):
            return Progress(f"Starting TensorRT Edge-LLM for {self._model.name}", detail=so_far)
        detail = f"{self._components[-1]}, {begun} of {self._planned}, {so_far}"
        return Progress("Building Edge-LLM's engines", (begun - 1) / self._planned, detail)

    def _read_log(self) -> None:
        assert self._supervisor.stdout is not None
        with self._supervisor.stdout as log:
            for raw in log:
                if line := raw.decode(errors="replace").strip():
                    self._last_lines.append(line)
                if planned := _PLANNED.search(line):
                    self._planned = int(planned[1])
                if component := _BUILDING.search(line):
                    self._components.append(component[1])
