import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import version
from pathlib import Path

import httpx2
import pytest
from gradio_client import Client, handle_file
from huggingface_hub import RepoCard, constants

from cosmos_demo.catalog.generators import GENERATORS
from cosmos_demo.cli import main
from tests.support.app_process import app_process
from tests.support.scripted_server import Reply
from tests.support.serving import free_port

ROOT = Path(__file__).parents[2]
# Runs a script with the checkout out of reach, and says where the package came from.
ALONE = """
import runpy, sys
sys.path[:] = [sys.argv[1], *(each for each in sys.path if each not in ("", sys.argv[2]))]
import cosmos_demo
assert cosmos_demo.__file__.startswith(sys.argv[1])
sys.argv = sys.argv[3:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_the_card_and_the_requirements_follow_the_project():
    card = RepoCard.load(ROOT / "space_config" / "README.md").data
    assert card["sdk_version"].split(".")[:2] == version("gradio").split(".")[:2]
    assert (card["python_version"], card["app_file"]) == ("3.12", "app.py")
    assert len(card["short_description"]) <= 60
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [each.partition(">")[0] if each.startswith("torch") else each for each in needed]
    listed = (ROOT / "space_config" / "requirements.txt").read_text().splitlines()[1:]
    assert listed == [each for each in needed if not each.startswith("gradio")]


@pytest.mark.slow
def test_the_wheel_stages_a_space_that_starts_from_its_folder_alone(tmp_path, scripted):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", ROOT, "-w", tmp_path], check=True
    )
    (wheel,), site, space = tmp_path.glob("*.whl"), tmp_path / "site", tmp_path / "space"
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", "--no-compile", "-t", site, wheel], check=True
    )
    files = set(zipfile.ZipFile(wheel).namelist())
    assert {
        f"cosmos_demo/ui/static/{each.name}" for each in (ROOT / "cosmos_demo/ui/static").iterdir()
    } <= files
    command = [sys.executable, "-c", ALONE, site, ROOT, site / "bin" / "cosmos-demo"]
    subprocess.run([*command, "space", "--out", space], check=True, cwd=tmp_path)
    assert "Apache License" in (space / "LICENSE").read_text()

    variables = {
        "SPACE_ID": "ada/demo",
        "HF_TOKEN": "",
        "HF_TOKEN_PATH": str(tmp_path / "none"),
        "COSMOS_DEMO_HOST": "127.0.0.1",
        "COSMOS_DEMO_PORT": str(free_port()),
        "COSMOS_DEMO_SERVER": scripted().url,
    }
    with app_process("-c", ALONE, space, ROOT, "app.py", cwd=space, **variables) as (_, url):
        page = httpx2.get(f"{url}config").text
        assert "deleted after 60 min" in page
        assert "HF_TOKEN" not in page
        client = Client(url, verbose=False, analytics_enabled=False)
        clip = space / "cosmos_demo/assets/examples/impossible.mp4"
        assert client.predict(handle_file(clip), "Hm?", api_name="/ask")["answer"] == "Fine."
        assert client.predict("A red ball.", api_name="/generate")[1]["model"] == "pocket"
        for folder in (model.folder for model in GENERATORS.values() if model.folder):
            assert (space / "cosmos_demo/assets" / folder.name / "model_index.json").exists()
        client.close()


def test_staging_again_updates_and_no_other_folder_is_touched(tmp_path, capsys):
    out = tmp_path / "space"
    assert main(["space", "--out", str(out)]) == 0
    (out / "cosmos_demo" / "stale.py").touch()
    (out / "notes.txt").touch()
    assert main(["space", "--out", str(out)]) == 0
    assert [(out / name).exists() for name in ("cosmos_demo/stale.py", "notes.txt")] == [
        False,
        True,
    ]
    for taken in (tmp_path, ROOT, ROOT / "cosmos_demo" / "inside"):
        assert main(["space", "--out", str(taken)]) == 1
    assert "is not empty" in capsys.readouterr().err


@pytest.fixture
def space_hub(hub, scripted, monkeypatch):
    server = scripted()
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setenv("HF_TOKEN", "hf_test")

    def modes(request):
        files = [
            {"path": each["path"], "uploadMode": "regular", "shouldIgnore": False}
            for each in request["files"]
        ]
        return Reply(200, {"files": files})

    page = f"{server.url}/spaces/ada/demo"
    stale = {"type": "file", "path": "cosmos_demo/old.py", "size": 1, "oid": "0"}
    server.on("POST /api/repos/create", Reply(200, {"url": page}))
    server.on("POST /api/spaces/ada/demo/hardware", Reply(200, {"stage": "BUILDING"}))
    server.on("POST /api/validate-yaml", Reply(200, {}))
    server.on("GET /api/spaces/ada/demo/tree/main", Reply(200, [stale]))
    server.on("POST /api/spaces/ada/demo/preupload/main", modes)
    server.on(
        "POST /api/spaces/ada/demo/commit/main",
        Reply(200, {"commitUrl": f"{page}/commit/1", "commitOid": "1"}),
    )
    return server


def test_push_creates_the_space_and_uploads_all_of_it(space_hub, capsys):
    assert main(["space", "--push", "ada/demo", "--hardware", "zero-a10g"]) == 0
    assert capsys.readouterr().out.strip().endswith("/spaces/ada/demo")
    (created,) = space_hub.sent("POST /api/repos/create")
    assert (created["sdk"], created["hardware"]) == ("gradio", "zero-a10g")
    assert space_hub.sent("POST /api/spaces/ada/demo/hardware") == [{"flavor": "zero-a10g"}]
    lines = [
        line
        for commit in space_hub.sent("POST /api/spaces/ada/demo/commit/main")
        for line in commit
    ]
    changes = {(line["key"], line["value"].get("path")) for line in lines}
    assert {("file", "app.py"), ("file", "cosmos_demo/assets/pocket/model_index.json")} < changes
    assert ("deletedFile", "cosmos_demo/old.py") in changes


@pytest.mark.slow
def test_a_push_that_cannot_work_says_why(space_hub, capsys, monkeypatch):
    space_hub.on("POST /api/repos/create", Reply(402, {"error": "Needs a paid plan"}))
    for flags, message in [
        (["ada/demo"], "Needs a paid plan"),
        (["demo"], "USER/NAME"),
        (["ada/demo", "--hardware=abacus"], "zero-a10g"),
    ]:
        assert main(["space", "--push", *flags]) == 1
        assert message in capsys.readouterr().err
    monkeypatch.delenv("HF_TOKEN")
    assert main(["space", "--push", "ada/demo"]) == 1
    assert "hf auth login" in capsys.readouterr().err
