"""`python -m benchmarks gpu`, as far as a CPU can take it."""

import json
import math
import multiprocessing
import os
import subprocess
import sys
import time
from dataclasses import replace
from importlib import import_module, metadata
from pathlib import Path

import pytest

from benchmarks.gpu import command, supervisor
from benchmarks.gpu.bench import Bench
from benchmarks.gpu.results import Result
from cosmos_demo.hardware import Memory
from scripts.gather_gpu_wheels import NEEDED, ON_THE_MACHINE, with_dependencies
from tests.support.machines import cpu
from tests.support.onnx_tensorrt import gpu_on_the_cpu


@pytest.mark.slow
def test_tiny_passes_with_nothing_but_torch_and_the_gathered_wheels(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    for name in with_dependencies((*ON_THE_MACHINE, *NEEDED), {}):
        package = metadata.distribution(name)
        for entry in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / entry).exists():
                (site / entry).symlink_to(package.locate_file(entry))
    assert not any((site / name).exists() for name in ("av", "gradio", "onnx", "openai"))
    # With -S, Python does not look in the environment's own packages.
    tiny = [sys.executable, "-S", "-m", "benchmarks", "gpu", "--tiny", "--json", tmp_path / "json"]
    path = os.pathsep.join(map(str, (Path(__file__).parents[2], site)))
    ran = subprocess.run(
        tiny, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    found = json.loads((tmp_path / "json").read_text())
    assert f"with random weights on: {found['machine']['name']}" in ran.stdout
    assert {each["group"] for each in found["results"]} == set(command.GROUPS)
    passed = {each["group"] for each in found["results"] if each["verdict"] == "passed"}
    assert passed == set(command.GROUPS) - {"device", "tensorrt", "tensorrt_fp8"}


def test_the_groups_fit_in_eight_minutes():
    modules = (import_module(f"benchmarks.gpu.checks.{name}") for name in command.GROUPS)
    assert sum(module.SECONDS for module in modules) < command.BUDGET_SECONDS < 8 * 60


@pytest.mark.slow
def test_a_group_that_skips_or_fails_keeps_its_results_and_stops_no_other(tmp_path, monkeypatch):
    endings = {"skips": "raise Skip('No such runtime.')", "raises": "1 / 0", "dies": "os._exit(9)"}
    for name, ending in endings.items():
        (tmp_path / f"{name}.py").write_text(
            "import os\nfrom benchmarks.gpu.bench import Skip\nSECONDS = 1\n"
            f"def run(bench):\n    yield bench.at_most('Error', 0, 1)\n    {ending}\n"
        )
    monkeypatch.syspath_prepend(tmp_path)
    results = supervisor.run_groups(list(endings), tiny=True, budget=300).results
    assert [[(each.verdict, each.result) for each in results[name]] for name in endings] == [
        [("passed", "0"), ("skipped", "No such runtime.")],
        [("passed", "0"), ("failed", "ZeroDivisionError: division by zero")],
        [("passed", "0"), ("failed", "Its process ended abruptly.")],
    ]


def test_a_group_that_hangs_is_ended_and_keeps_its_results():
    ours, theirs = multiprocessing.Pipe(duplex=False)
    theirs.send(first := Result("Error", "0"))
    [kept, ending], needs_a_new_worker = supervisor._collect(ours, time.monotonic())
    assert (kept, ending.result, needs_a_new_worker) == (first, "It ran out of time.", True)


def test_errors_and_memory_fail_the_command_and_a_missed_speed_does_not(tmp_path, capsys):
    bench, path = Bench(cpu(), False, tmp_path), tmp_path / "gpu.json"

    def status(result):
        return command.report(supervisor.Outcome({}, {"group": [result]}), False, 1, path)

    assert (status(bench.speedup("Speed", 1, 2, 4)), "missed" in capsys.readouterr().out) == (
        0,
        True,
    )
    assert [status(bench.memory("Peak", peak, 5)) for peak in (5, 6)] == [0, 1]
    assert [status(bench.at_most("Error", error, 1)) for error in (1, 2, math.nan)] == [0, 1, 1]
    assert json.loads(path.read_text())["results"][0]["values"] == {"value": None}


@pytest.mark.slow
def test_tensorrts_group_passes_on_a_sound_engine_and_fails_on_a_wrong_one(tensorrt, tmp_path):
    def verdicts(name, group="tensorrt"):
        (tmp_path / name).mkdir()
        gpu = replace(gpu_on_the_cpu().gpu, capability=(12, 0), memory=Memory(2**35, 2**35))
        bench = Bench(replace(gpu_on_the_cpu(), gpu=gpu), True, tmp_path / name)
        results = import_module(f"benchmarks.gpu.checks.{group}").run(bench)
        return [each.verdict for each in results if "error" in each.measure]

    def attend_to_the_padding(graph):
        for node in graph.node:
            if node.op_type == "Or":
                node.op_type = "And"
            elif "text_mask" in node.input:
                node.input[:] = reversed(node.input)

    assert verdicts("sound") == ["passed", "passed"]
    assert verdicts("fp8", "tensorrt_fp8") == ["passed"]
    tensorrt.tamper = attend_to_the_padding
    assert verdicts("wrong") == ["failed", "failed"]
