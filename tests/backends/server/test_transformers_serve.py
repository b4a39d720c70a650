import json
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import snapshot_download

from cosmos_demo.cli import main
from cosmos_demo.examples import load_examples
from tests.support.asking import SMOLVLM
from tests.support.serving import free_port


@pytest.fixture
def served(tmp_path):
    source = Path(snapshot_download(SMOLVLM, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
    folder = tmp_path / "SmolVLM2-256M"
    folder.mkdir()
    for file in filter(Path.is_file, source.iterdir()):
        if file.name == "preprocessor_config.json":
            # The server would cut each frame into 13 tiles, and take minutes.
            untiled = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(untiled))
        else:
            (folder / file.name).symlink_to(file)
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device=cpu"]
    with subprocess.Popen(
        [*command, "--dtype=float32", "--host=127.0.0.1", f"--port={port}"]
    ) as server:
        try:
            while server.poll() is None:
                try:
                    httpx2.get(f"{url}/health", trust_env=False)
                    break
                except httpx2.TransportError:
                    time.sleep(0.3)
            yield url
        finally:
            server.kill()


@pytest.mark.slow
@pytest.mark.download
def test_a_real_server_answers_about_the_frames_that_it_was_sent(served, capsys):
    clip, question = load_examples()["impossible"].video, "What colour is the ball?"
    flags = ["--max-frames=2", "--max-tokens=16", "--temperature=0", "--json"]
    assert main(["ask", str(clip), question, "--server", served, *flags]) == 0
    line = json.loads(capsys.readouterr().out)
    assert "red" in line["answer"].casefold()
    assert (line["backend"], line["stand_in"], len(line["frame_times"])) == ("server", True, 2)
    assert line["prompt_tokens"] > 2 * 64
