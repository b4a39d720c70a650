"""A model is converted once and checked, and whatever goes wrong, the question is answered."""

import errno
import shutil
import threading
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock

from cosmos_demo.backends.onnx.kernels import has_wide_sums
from cosmos_demo.backends.store import MANIFEST
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Note, Progress
from cosmos_demo.graphs import cpu_operators
from cosmos_demo.graphs.cpu_operators import CpuOperators, quantize_blocks
from cosmos_demo.graphs.writer import Writer
from cosmos_demo.run import PageStop, RunContext
from cosmos_demo.settings import home
from tests.support.asking import events_of, job
from tests.support.machines import laptop
from tests.support.tiny_reasoners import ARCHITECTURES

pytestmark = [pytest.mark.usefixtures("short_onnx_check"), pytest.mark.slow]


@pytest.fixture
def folder(reasoner):
    return reasoner(spread=0.05)


def ask(folder, **options):
    """As a new start of the app would."""
    manager = Manager(detect=laptop, **options)
    events = events_of(manager, folder, job(max_tokens=2))
    return SimpleNamespace(
        served=f"{events[-1].backend} {events[-1].precision}",
        reason=manager.plan(manager.reasoner(str(folder))).reason,
        notes=" ".join(event.text for event in events if isinstance(event, Note)),
        converted=any(isinstance(e, Progress) and "Converting" in e.stage for e in events),
    )


def stored_files():
    files = filter(lambda path: path.is_file(), (home() / "engines").rglob("*"))
    return sorted(file.name for file in files if file.suffix != ".lock")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_int8_is_the_default_and_is_converted_once(reasoner, architecture):
    first, second = (ask(reasoner(architecture, spread=0.05)) for _ in range(2))
    assert (first.served, first.converted) == ("onnx int8", True), first.notes
    assert "agreed with PyTorch (top-1" in second.reason
    assert (second.served, second.converted, second.notes) == ("onnx int8", False, "")


def test_int4_is_used_when_it_is_named(folder):
    assert ask(folder, precision="int4").served == "onnx int4"
    assert ask(folder).served == "onnx int8"


def test_wrong_graphs_fail_their_check_and_torch_serves_and_says_why(folder, monkeypatch):
    monkeypatch.setattr(CpuOperators, "rotation", lambda *_: lambda heads, count: heads + heads)
    monkeypatch.setattr(CpuOperators, "rms_norm", lambda self, inputs, layer: inputs)
    first, second = ask(folder), ask(folder)
    assert (first.served, "disagreed with PyTorch" in first.notes) == ("torch fp32", True)
    assert (second.served, second.converted, stored_files()) == ("torch fp32", False, [MANIFEST])
    with pytest.raises(UserError, match=r"cannot run on onnx here.*disagreed.*To try again"):
        ask(folder, backend="onnx")


def test_an_inexact_vision_tower_is_written_again_in_blocks(reasoner, monkeypatch):
    rounded = cpu_operators._rounded

    def wrongly_scaled(inputs):
        codes, steps = rounded(inputs)
        return codes, steps * inputs.graph.number(-9)

    has_wide_sums()  # Before the fault, which would mislead it for good.
    monkeypatch.setattr(cpu_operators, "_rounded", wrongly_scaled)
    assert ask(reasoner(spread=0.1)).served == "onnx int8"
    assert b"MatMulInteger" not in next(home().rglob("vision.onnx")).read_bytes()


def test_a_damaged_conversion_is_replaced(folder):
    ask(folder)
    for name, damage in (
        ("decoder.weights", lambda file: file.write_bytes(file.read_bytes()[::-1])),
        ("vision.onnx", lambda file: file.write_bytes(file.read_bytes()[:99])),
        ("vision.weights", lambda file: file.unlink()),
        (MANIFEST, lambda file: file.write_text("{")),
    ):
        damage(next(home().rglob(name)))
        again = ask(folder)
        assert (again.served, again.converted) == ("onnx int8", True), name


def test_a_second_copy_of_the_app_waits_for_the_first_to_convert(folder):
    ask(folder)
    manifest = next(home().rglob(MANIFEST))
    converted, stages = manifest.read_bytes(), []
    manifest.unlink()
    first = FileLock(home() / "engines" / f".{manifest.parent.name}.lock", thread_local=False)
    first.acquire()

    def finish_the_first(event):
        stages.append(event.stage)
        if "Waiting for another copy" in event.stage:
            manifest.write_bytes(converted)
            first.release()

    manager = Manager(detect=laptop)
    manager.load(manager.reasoner(str(folder)), RunContext(finish_the_first))
    assert (first.is_locked, any("Converting" in stage for stage in stages)) == (False, False)


def test_a_changed_checkpoint_is_converted_again(folder, tmp_path):
    ask(copy := shutil.copytree(folder, tmp_path / "fine-tune"))
    (copy / "model.safetensors").touch()
    assert ask(copy).converted


@pytest.mark.parametrize("found", ["beforehand", "while writing"])
def test_a_full_disk_leaves_nothing_and_the_next_start_converts(folder, monkeypatch, found):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        if found == "beforehand":
            full.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
        else:
            has_wide_sums()
            full.setattr(Writer, "raw", fail)
        first = ask(folder)
    assert (first.served, stored_files()) == ("torch fp32", [])
    assert "1 kB is free" in first.notes or "No space left" in first.notes
    assert ask(folder).served == "onnx int8"


@pytest.mark.parametrize("stage", ["Converting", "Checking", "Comparing"])
def test_stop_leaves_nothing_and_a_reload_does_not_end_it(folder, stage):
    manager = Manager(detect=laptop)

    def load(stop, end):
        run = RunContext(lambda event: stage in getattr(event, "stage", "") and end(), stop)
        manager.load(manager.reasoner(str(folder)), run)

    with pytest.raises(Stopped):
        load(stop := threading.Event(), stop.set)
    assert stored_files() == []
    with pytest.raises(Stopped):
        load(reload := PageStop(), reload.set)
    assert not ask(folder).converted


def test_after_a_kill_the_next_start_converts_and_clears_up(folder, tmp_path):
    """A kill leaves the files as they were at that moment, and no lock held."""
    manager, left_behind = Manager(detect=laptop), tmp_path / "left behind"

    def kill(event):
        if "Checking" in event.stage:
            shutil.copytree(home(), left_behind)
            raise Stopped

    with pytest.raises(Stopped):
        manager.load(manager.reasoner(str(folder)), RunContext(kill))
    shutil.rmtree(home())
    left_behind.rename(home())
    assert "decoder.weights" in stored_files()
    assert MANIFEST not in stored_files()
    assert ask(folder).served == "onnx int8"
    assert len(stored_files()) == 5


@pytest.mark.parametrize(("bits", "error"), [(8, 0.006), (4, 0.095)])
def test_blocks_decode_to_their_weights(bits, error):
    weight = torch.randn(8, 80, generator=torch.Generator().manual_seed(0))
    weight[0] = 0
    codes, scales = quantize_blocks(weight, bits, 32)
    if bits == 4:
        codes = torch.stack([codes & 15, codes >> 4], -1).flatten(2)
    decoded = ((codes.float() - 2 ** (bits - 1)) * scales[..., None]).flatten(1)[:, :80]
    assert (decoded - weight).norm() / weight.norm() < error


@pytest.mark.skipif(not hasattr(torch.cpu, "get_capabilities"), reason="needs a newer torch")
def test_wide_sums_are_found_where_the_cpu_has_them():
    has = torch.cpu.get_capabilities()
    on_x86 = has["architecture"] == "x86_64"
    assert has_wide_sums() == (not on_x86 or has["avx512_vnni"] or has["avx_vnni"])
