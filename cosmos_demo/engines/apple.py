"""Whether Apple's GPU can be trusted: in BF16, in FP16 only, or not at all."""

import platform
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache

from cosmos_demo import __version__
from cosmos_demo.backends.store import EngineFolder, default_folder
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Gpu, GpuTrouble

_CHECK = "cosmos_demo.backends.torch.mps_check"
_MOST_SECONDS = 120
_checking = threading.Lock()


def checked_apple_gpu(gpu: Gpu, torch_version: str) -> tuple[Gpu | None, GpuTrouble | None]:
    """`gpu` as far as it passes the check, and what is wrong with it."""
    with _checking:
        bf16 = _fault(gpu.name, "bf16", torch_version)
        fp16 = bf16 and _fault(gpu.name, "fp16", torch_version)
    if not bf16:
        return gpu, None
    faults = f"In BF16, {bf16}." + (f" In FP16, {fp16}." if fp16 else "")
    trouble = GpuTrouble(
        f"The {gpu.name}'s GPU did not pass its check with torch {torch_version}. "
        + (f"In BF16 and FP16, {bf16}." if bf16 == fp16 else faults),
        "Update macOS or torch and restart the app, which checks again:",
        f"{shlex.quote(sys.executable)} -m pip install --upgrade torch torchvision",
    )
    if fp16:
        return None, trouble
    return replace(gpu, bf16_failed=True), replace(trouble, effect="Models run in FP16 for now.")


@cache
def _fault(chip: str, precision: str, torch_version: str) -> str:
    """Empty if the check passes. Its result is stored until one of the versions changes."""
    versions = {"torch": torch_version, "macOS": platform.mac_ver()[0], "app": __version__}
    store = EngineFolder(default_folder("mps-check", precision, ()), versions, chip)
    status = store.status()
    if status and status.state in ("passed", "failed"):
        state, reason = str(status.state), status.reason
    else:
        state, _, reason = _run_check(precision).partition(": ")
        if state != "unchecked":
            with suppress(UserError):  # On a full disk, the next start checks again.
                store.record_check(state == "passed", reason)
    return "" if state == "passed" else reason


def _run_check(precision: str) -> str:
    """A result that says nothing about the GPU itself is "unchecked"."""
    command = [sys.executable, "-m", _CHECK, precision]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"unchecked: the check took more than {_MOST_SECONDS} s"
    results = done.stdout.splitlines()
    if not results or -done.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        return f"unchecked: the check ended early, with status {done.returncode}"
    return results[-1]
