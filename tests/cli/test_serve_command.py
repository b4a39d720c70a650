import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from cosmos_demo.cli import main

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", [[], ["generate"]])
def test_help_imports_neither_torch_nor_gradio(command):
    run = [sys.executable, "-X", "importtime", "-m", "cosmos_demo", *command, "--help"]
    result = subprocess.run(run, capture_output=True, text=True, check=True, cwd=ROOT)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "gradio", "transformers", "diffusers", "pydantic"}


def test_a_port_in_use_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["--port", str(taken.getsockname()[1])]) == 1
    assert "is in use" in capsys.readouterr().err


def test_a_bad_port_in_the_environment_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("COSMOS_DEMO_PORT", "eighty")
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "COSMOS_DEMO_PORT) cannot be 'eighty'" in capsys.readouterr().err


@pytest.mark.slow
def test_the_page_is_up_on_loopback_with_no_model_and_leaves_nothing_behind(tmp_path):
    abandoned = tmp_path / "home" / "uploads" / "run-1-killed"
    abandoned.mkdir(parents=True)
    environment = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "app.py", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment, cwd=ROOT
    ) as app:
        try:
            url = next(word for word in app.stdout.readline().split() if word.startswith("http"))
            with urllib.request.urlopen(f"{url}config") as reply:
                assert b'"analytics_enabled":false' in reply.read()
            sockets = psutil.Process(app.pid).net_connections()
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        finally:
            app.terminate()
    assert app.returncode == 0
    assert not list(abandoned.parent.glob("run-*"))
