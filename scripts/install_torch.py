"""Install the torch that this machine's NVIDIA driver can use. `make setup` runs this first.

pip's own choice is built for the newest CUDA, and on Windows for no GPU. uv knows which build
suits which driver. It runs before the app is installed, and needs only nvidia-ml-py.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from cosmos_demo.engines.gpu_diagnosis import Driver, read_driver, torch_backend

_PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def install_for(driver: Driver | None) -> None:
    """Where there is nothing to choose, or this fails, pip installs its usual build afterwards."""
    if driver is None or (backend := torch_backend(driver)) is None:
        return
    dependencies = tomllib.loads(_PROJECT.read_text("utf-8"))["project"]["dependencies"]
    wanted = [each for each in dependencies if re.match(r"torch(vision)?(?![\w.-])", each)]
    python = sys.executable
    commands = (
        ["pip", "install", "uv"],
        ["uv", "pip", "install", "--python", python, f"--torch-backend={backend}", *wanted],
    )
    if any(subprocess.call([python, "-m", *command]) for command in commands):
        print(
            f"No torch for the {driver.gpu_name}'s driver could be fetched, so pip's usual one is "
            "installed. If it cannot use the GPU, `cosmos-demo doctor` says what to run."
        )


if __name__ == "__main__":
    install_for(read_driver())
