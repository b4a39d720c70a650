import json
import subprocess
import sys

import httpx2
import pytest
from PIL import Image

from cosmos_demo.examples import EXAMPLES
from tests.support.serving import served_by

pytestmark = pytest.mark.slow

ASK = {"media": None, "question": "Hm?", "think": True, "model": None, "history": None, "fps": 4}
ASK |= dict.fromkeys(["max_frames", "max_tokens", "temperature", "task", "start", "end", "scan"])
GENERATE = {"prompt": "A red ball."} | dict.fromkeys(
    ["video", "start", "model", "preset", "aspect"]
)
GENERATE |= dict.fromkeys(["size", "frames", "fps", "steps", "guidance", "shift", "seed"])
GENERATE |= dict.fromkeys(["negative", "sound", "approximate"])
ODD_VALUES = [1e308, -1, 10**30, "many", [1], {"a": 1}, True, "x" * 100_000]


@pytest.fixture
def api(start_app, scripted, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "ada/demo")
    server = scripted()
    url = start_app(manager=served_by(server.url))
    with httpx2.Client(base_url=f"{url}gradio_api/", timeout=60) as http:

        def upload(name, content):
            (path,) = http.post("upload", files={"files": (name, content)}).json()
            return {"path": path, "meta": {"_type": "gradio.FileData"}}

        def call(route, values):
            """The error's text, or None."""
            event = http.post(f"call/{route}", json={"data": list(values.values())}).json()[
                "event_id"
            ]
            *_, kind, data = http.get(f"call/{route}/{event}").text.strip().splitlines()
            return (
                (json.loads(data[6:]) or {}).get("error") or "unexplained"
                if kind == "event: error"
                else None
            )

        http.upload, http.call, http.server = upload, call, server
        yield http


def test_what_is_too_large_is_refused_before_any_model_is_asked(api, tmp_path, scripted):
    elsewhere, clip = scripted(), api.upload("a.mp4", (EXAMPLES / "impossible.mp4").read_bytes())
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{elsewhere.url}/a.ts\n"
    huge = api.upload("huge.png", (tmp_path / "huge.png").read_bytes())
    for changes, message in [
        ({"media": huge}, "over the limit of 60 megapixels"),
        ({"media": api.upload("a.mp4", playlist.encode())}, "playlist"),
        (
            {"media": api.upload("a.mp4", f"ffconcat version 1.0\nfile {clip['path']}".encode())},
            "playlist",
        ),
        ({"question": "x" * 10**6}, "Shorten it"),
        ({"history": [{"question": "x" * 10**6, "answer": "y"}]}, "too long"),
        ({"max_frames": 10**4}, "at most 512"),
    ]:
        assert message in api.call("ask", ASK | {"media": clip} | changes)
    for changes, message in [
        ({"start": huge}, "over the limit of 60 megapixels"),
        ({"prompt": "x" * 10**6}, "Shorten it"),
        ({"prompt": '{"a":' * 3000}, "JSON"),
        ({"size": "999984x999984"}, "too large"),
        ({"frames": 99997}, "at most 33"),
    ]:
        assert message in api.call("generate", GENERATE | changes)
    with (tmp_path / "big.mp4").open("wb+") as big:
        big.truncate(200 * 10**6 + 1)
        assert api.post("upload", files={"files": big}).status_code == 413
    assert not api.server.sent() + elsewhere.requests


def test_any_value_in_any_number_is_served_or_explained(api):
    asking = ASK | {"media": api.upload("a.jpg", (EXAMPLES / "impossible.jpg").read_bytes())}
    for route, usual, names in [
        ("ask", asking, ["fps", "max_frames", "max_tokens", "temperature", "start", "end", "task"]),
        (
            "generate",
            GENERATE | {"steps": 1, "size": "32x32"},
            ["frames", "fps", "steps", "seed", "size", "preset"],
        ),
    ]:
        for number, name in enumerate(names):
            for value in ODD_VALUES[number % 2 :: 2]:
                error = api.call(route, usual | {name: value}) or ""
                assert "unexplained" not in error, (name, value)
                assert "went wrong" not in error, (name, value)
                assert len(error) < 400


def test_mutations_of_the_examples_end_within_a_time_and_a_memory_cap(tmp_path):
    script = """
import sys, pathlib
from benchmarks.measure import peak_memory_bytes
from cosmos_demo.examples import EXAMPLES
from tests.media.test_mutation import assert_frames_or_refusal, mutated
for name in ("impossible.mp4", "dominoes.jpg", "pocket_fall.png"):
    for seed in range(15):
        file = pathlib.Path(sys.argv[1]) / name
        file.write_bytes(mutated((EXAMPLES / name).read_bytes(), seed))
        assert_frames_or_refusal(file)
print(peak_memory_bytes())
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) < 500 * 10**6
