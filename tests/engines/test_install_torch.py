import subprocess
import sys
from pathlib import Path

import pytest

from cosmos_demo.engines.gpu_diagnosis import Driver
from scripts.install_torch import install_for


@pytest.fixture
def installs(monkeypatch):
    """The commands that would have run. One that names a word in `failing` fails."""

    def run(driver, failing=None):
        commands = []
        monkeypatch.setattr(
            subprocess, "call", lambda command: commands.append(command[2:]) or failing in command
        )
        install_for(driver)
        return commands

    return run


@pytest.mark.parametrize(
    ("driver", "backend"),
    [
        (Driver("RTX 4090", (12, 4), (8, 9)), "auto"),
        (Driver("RTX 5090", (13, 0), (12, 0), windows=True), "auto"),
        (Driver("V100", (13, 0), (7, 0)), "cu126"),
    ],
)
def test_a_gpu_gets_the_build_for_its_driver_within_the_projects_bounds(installs, driver, backend):
    *_, option, torch, vision = installs(driver)[-1]
    assert option == f"--torch-backend={backend}"
    assert (torch.partition(">=")[0], vision.partition(">=")[0]) == ("torch", "torchvision")


@pytest.mark.parametrize(
    "driver", [None, Driver(jetson=True), Driver(mismatched=True), Driver("GTX", (11, 4), (7, 5))]
)
def test_where_no_build_would_help_the_choice_is_pips(installs, driver):
    assert installs(driver) == []


def test_a_failure_is_reported_and_does_not_end_the_set_up(installs, capsys):
    assert len(installs(Driver("RTX 4090", (12, 4), (8, 9)), failing="uv")) == 1
    assert "pip's usual one" in capsys.readouterr().out


def test_it_imports_nothing_that_a_new_environment_lacks():
    command = [sys.executable, "-S", "-c", "import scripts.install_torch"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
