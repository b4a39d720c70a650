"""Real vLLM and llama.cpp on loopback, with tiny checkpoints. `make test-servers` installs them."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from tests.support.serving import free_port

HERE = Path(__file__).parent
INSTALLED = HERE.parents[1] / ".venv" / "servers"
REASON2, EDGE = "nvidia/Cosmos-Reason2-2B", "nvidia/Cosmos3-Edge"
TRUST = "--trust-request-mm-kwargs"
_SECONDS_TO_START = 900


@dataclass
class Server:
    url: str
    model: str
    log: Path
    # Finds each prompt in the log, as a JSON string.
    pattern: str
    skip: int = 0

    def prompts(self):
        """The prompts that the model got during this test."""
        logged = re.findall(self.pattern, self.log.read_text(errors="replace"), re.MULTILINE)
        return [json.loads(each) for each in logged[self.skip :]]


@pytest.fixture
def real(request):
    """Gives a server by its name."""

    def named(name):
        if name == "llama.cpp":
            server = request.getfixturevalue("_llama_cpp")
        else:
            server = request.getfixturevalue("_vllm")[name]
        server.skip += len(server.prompts())
        return server

    return named


@pytest.fixture(scope="session")
def _vllm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vllm")
    prompts = folder / "prompts.jsonl"
    prompts.touch()
    checkpoints = {
        REASON2: _checkpoint(folder / "a", "qwen3_vl"),
        EDGE: _checkpoint(folder / "b", "cosmos3_edge"),
    }
    flags = {
        "default": (REASON2,),
        "trusting": (REASON2, TRUST),
        "no video": (REASON2, TRUST, "--limit-mm-per-prompt", '{"video": 0}'),
        "edge": (EDGE, TRUST),
        "no parser": (REASON2, TRUST),
        "edge, no parser": (EDGE, TRUST),
    }
    servers, lines = {}, []
    for name, (model, *more) in flags.items():
        port = free_port()
        servers[name] = Server(f"http://127.0.0.1:{port}", model, prompts, r'^".*"$')
        line = [f"--model={checkpoints[model]}", f"--served-model-name={model}", f"--port={port}"]
        parser = [] if "no parser" in name else ["--reasoning-parser=qwen3"]
        lines.append(json.dumps([*line, "--max-model-len=16384", *parser, *more]))
    command = [sys.executable, "-P", HERE / "vllm_launcher.py", prompts, *lines]
    with _running(command, folder / "log", servers.values(), _with_installed_packages()):
        yield servers


@pytest.fixture(scope="session")
def _llama_cpp(tmp_path_factory):
    program, folder = INSTALLED / "llama.cpp/bin/llama-server", tmp_path_factory.mktemp("llama")
    if not program.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama.cpp is not installed")
    writing = [sys.executable, "-P", HERE / "tiny_gguf.py", folder]
    subprocess.run(writing, env=_with_installed_packages(), check=True)
    port, model = free_port(), "Cosmos-Reason2-2B-Q8_0.gguf"
    # With -v it logs each reply, and in that the prompt as it was tokenized.
    pattern = r'"prompt":("(?:[^"\\]|\\.)*"),"has_new_line"'
    server = Server(f"http://127.0.0.1:{port}", model, folder / "log", pattern)
    command = [program, "-m", folder / "model.gguf", "--mmproj", folder / "mmproj.gguf", "-v"]
    command += ["--alias", model, "-c", "4096", "-t", "1", "--offline", "--no-warmup"]
    with _running([*command, "--host", "127.0.0.1", "--port", str(port)], server.log, [server]):
        yield server


def _checkpoint(folder, architecture):
    from tests.support.tiny_reasoners import build_reasoner, byte_tokenizer, make_processor

    build_reasoner(folder, architecture)
    # Room for a clip of the app's full size, so that vLLM shrinks nothing.
    size = {"shortest_edge": 64 * 64, "longest_edge": 9 * 2**20}
    processor = make_processor(architecture, byte_tokenizer(), size)
    # Without this, vLLM's copy of Edge's processor fails on any video.
    processor.video_processor.return_metadata = True
    processor.save_pretrained(folder)
    return folder


def _with_installed_packages():
    if not (INSTALLED / "packages").exists():
        pytest.fail("vLLM is not installed. Run these tests with `make test-servers`.")
    return os.environ | {
        "PYTHONPATH": str(INSTALLED / "python"),
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CACHE_ROOT": str(INSTALLED / "cache"),
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1",
    }


@contextmanager
def _running(command, log, servers, environment=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not all(map(_answers, servers)):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The server did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.5)
        yield
    finally:
        process.kill()
        process.wait()


def _answers(server):
    try:
        return httpx2.get(f"{server.url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False
