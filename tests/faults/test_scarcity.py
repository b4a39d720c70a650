"""After each of these, the next request succeeds and nothing that was stored is lost."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.examples import ASSETS
from cosmos_demo.results import Gallery
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.asking import answer, job, write_ramp
from tests.support.generating import make
from tests.support.serving import served_by

pytestmark = pytest.mark.slow


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A real disk of 4 MB, as the app's home."""
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    monkeypatch.setenv("COSMOS_DEMO_HOME", str(folder))
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder, spare=0):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        filler.write(bytes(shutil.disk_usage(folder).free - spare))
    yield
    (folder / "filler").unlink()


@contextmanager
def read_only(folder):
    # A mount of its own on top, since the app holds a lock file open for writing.
    subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_app_outlasts_a_full_and_a_read_only_disk(disk, start_app, scripted, video):
    client = Client(
        start_app(manager=served_by(scripted().url)), verbose=False, analytics_enabled=False
    )
    gallery = Gallery(disk / "gallery")

    def generate():
        return client.predict("A red ball.", steps=1, api_name="/generate")

    generate()
    # Full from the start, full part-way through the write, and read-only.
    for fault in (full(disk), full(disk, spare=8192), read_only(disk)):
        stored = [gallery.get(name) for name in gallery.ids()]
        with fault:
            with pytest.raises(AppError, match=r"(?i)(no space left|read-only).*(disk|folder)"):
                generate()
            with pytest.raises(Exception, match="507"):
                client.predict(handle_file(video), "Hm?", api_name="/ask")
        generate()
        assert [gallery.get(name) for name in gallery.ids()][1:] == stored
        assert len(list(gallery.folder.iterdir())) == len(stored) + 1
    assert client.predict(handle_file(video), "Hm?", api_name="/ask")["answer"] == "Fine."
    client.close()


def test_the_commands_outlast_a_full_disk_and_keep_the_file_that_was_there(
    disk, scripted, tmp_path, capsys
):
    write_ramp(tmp_path / "clips" / "a.mp4", 1)
    server = ["--server", scripted().url]
    commands = {
        "ball.png": ["generate", "A red ball.", "--model=pocket", "--steps=1", "--out"],
        "talk.md": ["ask", str(tmp_path / "clips" / "a.mp4"), "Hm?", *server, "--export"],
        "rows.jsonl": ["batch", str(tmp_path / "clips"), "Hm?", *server, "--out"],
    }
    for name, command in commands.items():
        before = "" if name == "rows.jsonl" else "mine"
        (disk / name).write_text(before)
        with full(disk):
            assert main([*command, str(disk / name)]) == 1
            assert "No space left" in capsys.readouterr().err
            assert (disk / name).read_text() == before
        assert main([*command, str(disk / name)]) == 0
        assert (disk / name).stat().st_size > len(before)
    with read_only(disk):
        assert main(["--no-browser"]) == 1
    assert "COSMOS_DEMO_HOME" in capsys.readouterr().err


def no_memory(*arguments):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("kind", ["reasoner", "generator"])
@pytest.mark.parametrize(
    "hook",
    ["register_module_parameter_registration_hook", "register_module_forward_pre_hook"],
    ids=["loading", "running"],
)
def test_running_out_of_memory(manager, reasoner, kind, hook):
    name = str(reasoner("qwen3_vl", "Fine."))
    manager.reasoner(name)

    def request():
        if kind == "reasoner":
            return answer(manager, name, job()).answer
        return make(GenerateWorkflow(manager), "pocket", "A red ball.").frames.any()

    with (
        getattr(torch.nn.modules.module, hook)(no_memory),
        pytest.raises(UserError, match="ran out of memory"),
    ):
        request()
    assert bool(manager.loaded()) == ("forward" in hook)
    assert request()


def test_a_model_that_meets_a_bug_is_loaded_afresh(manager, reasoner, steps):
    name = reasoner("qwen3_vl", "Fine.")
    steps.before = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        answer(manager, name, job())
    assert not manager.loaded()
    steps.before = lambda: None
    assert answer(manager, name, job()).answer == "Fine."


def test_a_corrupt_checkpoint_is_refused_and_works_once_it_is_mended(manager, reasoner, tmp_path):
    talker = shutil.copytree(reasoner("qwen3_vl", "Fine."), tmp_path / "reasoner")
    painter = shutil.copytree(ASSETS / "pocket", tmp_path / "generator")
    for file, request in [
        (next(talker.glob("*.safetensors")), lambda: answer(manager, talker, job()).answer),
        (
            next(painter.glob("transformer/*.safetensors")),
            lambda: make(GenerateWorkflow(manager, guardrail=False), painter).frames.any(),
        ),
    ]:
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(UserError, match="cut off"):
            request()
        file.write_bytes(whole)
        assert request()


def test_a_full_line_refuses_politely_and_then_serves_again(manager, reasoner, steps):
    name, manager.queue_limit.most = reasoner("qwen3_vl", "Fine."), 1
    refusals = []

    def barge_in():
        steps.before = lambda: None
        with pytest.raises(UserError) as refusal:
            answer(manager, name, job())
        refusals.append(str(refusal.value))

    steps.before = barge_in
    assert [answer(manager, name, job()).answer for _ in range(2)] == ["Fine."] * 2
    assert "Please try again in a moment" in refusals[0]
