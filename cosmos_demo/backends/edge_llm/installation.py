"""Find Edge-LLM, which has an environment of its own, and ask whether it suits this machine."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from cosmos_demo.hardware import EdgeLlm

_COMMAND = "tensorrt-edgellm-serve"
_PROBE = (
    "import tensorrt_edgellm.runtime as r, tensorrt_edgellm as t; r.load(); print(t.__version__)"
)
_PROBE_SECONDS = 120


@cache
def find_edge_llm(place: str | None) -> EdgeLlm | None:
    """`place` is the command or its environment's folder. With none, the path is searched."""
    named = Path(place).expanduser() if place else None
    tried = [named / "bin" / _COMMAND, named / _COMMAND, named] if named else [_COMMAND]
    command = next(filter(None, (shutil.which(each) for each in tried)), None)
    if command is None:
        return EdgeLlm(str(named), problem=f"There is no {_COMMAND} there.") if named else None
    command = str(Path(command).absolute())
    try:
        probe = subprocess.run(
            [_interpreter(Path(command)), "-c", _PROBE],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
            env=own_environment(),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return EdgeLlm(command, problem=f"Its Python does not run ({type(error).__name__}).")
    said = (probe.stderr if probe.returncode else probe.stdout).strip().rpartition("\n")[2]
    if probe.returncode:
        return EdgeLlm(command, problem=f"It does not support this machine: {said[:300]}")
    return EdgeLlm(command, said)


def own_environment() -> dict[str, str]:
    """Its packages are pinned to other versions than the app's, and must not meet them."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return kept | {"PYTHONUNBUFFERED": "1"}


def _interpreter(command: Path) -> Path:
    with command.open("rb") as script:
        named = Path(os.fsdecode(script.readline(4096).removeprefix(b"#!").strip()))
    # For a long path, pip writes a shell script.
    return named if named.name.startswith("python") else command.resolve().with_name("python")
