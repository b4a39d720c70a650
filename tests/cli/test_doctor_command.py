import json

import pytest

from cosmos_demo.cli import main
from cosmos_demo.engines.machines import MACHINES
from tests.support.asking import THOUGHT

COLUMNS = (
    "nvidia/Cosmos-Reason2-2B",
    "nvidia/Cosmos-Reason2-8B",
    "nvidia/Cosmos3-Edge",
    "wfen/Cosmos3-Nano-NVFP4",
)
# The backends go by LETTERS. Then the default generator, and whether it stays loaded beside the
# default reasoner.
TABLE = """
cpu        o-int8   o-int8   o-int8   -        Pocket  yes
macbook    p-bf16   q-nvfp4  p-bf16   -        Edge    no
t4         t-fp16   q-fp8    t-fp16   q-nvfp4  Edge    yes
a10g       t-bf16   t-bf16   t-bf16   q-nvfp4  NVFP4   yes
a100       t-bf16   t-bf16   t-bf16   q-nvfp4  NVFP4   yes
l40s       t-fp8    t-fp8    t-bf16   q-nvfp4  NVFP4   yes
h100       t-fp8    t-fp8    t-bf16   q-nvfp4  NVFP4   yes
b200       t-fp8    t-fp8    t-bf16   t-nvfp4  NVFP4   yes
rtx-3060   t-bf16   q-nvfp4  t-bf16   q-nvfp4  NVFP4   no
rtx-4090   t-fp8    t-fp8    t-bf16   q-nvfp4  NVFP4   yes
rtx-5090   t-fp8    t-fp8    t-bf16   t-nvfp4  NVFP4   yes
orin-nano  q-fp8    -        -        -        Pocket  yes
agx-orin   e-fp16   e-fp16   e-fp16   q-nvfp4  NVFP4   yes
thor       e-fp16   e-fp16   e-fp16   t-nvfp4  NVFP4   yes
dgx-spark  t-fp8    t-fp8    t-bf16   t-nvfp4  NVFP4   yes
zerogpu    p-bf16   p-bf16   p-bf16   q-nvfp4  NVFP4   yes
"""
ROWS = {name: cells for name, *cells in map(str.split, TABLE.strip().splitlines())}
LETTERS = {"edge-llm": "e", "tensorrt": "t", "fake-quant": "q", "torch": "p", "onnx": "o"}


@pytest.fixture
def doctor(capsys, hub):
    def run(*arguments, status=0):
        assert main(["doctor", *map(str, arguments)]) == status
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in arguments else out

    return run


@pytest.mark.parametrize("machine", MACHINES)
def test_the_choice_on_each_named_machine(doctor, hub, machine):
    report = doctor("--assume", machine, "--json")
    models = [report["models"][name] for name in COLUMNS]
    cells = [f"{LETTERS[m['backend']]}-{m['precision']}" if m["backend"] else "-" for m in models]
    cells.append(report["models"][report["defaults"]["generator"]]["name"].rpartition("-")[2])
    assert [*cells, "yes" if report["defaults_stay_together"] else "no"] == ROWS[machine]
    assert all(len(model["reasons"]) > 1 for model in report["models"].values())
    assert hub.requests == 0


def test_the_text_says_why_each_backend_was_passed_over(doctor):
    text = " ".join(doctor("--assume", "ZeroGPU").split())
    assert "tensorrt: ZeroGPU lends its GPU to torch alone." in text
    assert "Cosmos-Reason2-2B: torch BF16 [default] [gated]" in text
    assert "Cosmos3-Edge: fake-quant FP8" in doctor("--assume", "h100", "--backend", "Fake-Quant")


@pytest.mark.slow
def test_the_smoke_test_passes_or_names_the_step_that_failed(doctor, reasoner, generator):
    good = ("--smoke", "--model", reasoner("qwen3_vl", *THOUGHT[-2:]))
    assert doctor(*good, "--generator", "pocket").count(": passed.") == 2
    ask, generate = doctor(*good, "--generator", generator(), "--json", status=1)["smoke"]
    assert (ask["passed"], generate["failed_step"]) == (True, "Looking up Qwen3Guard")


@pytest.mark.slow
def test_bench_prints_a_row_for_each_backend(capsys, reasoner):
    model = reasoner("qwen3_vl", "tick", "tick")
    assert main(["bench", "--model", str(model), "--generator", "pocket"]) == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    results = {(row[0].strip("| "), row[1]): row[3] for row in rows}
    for backend in ("fake-quant FP8", "fake-quant NVFP4", "torch BF16"):
        assert "tokens/s" in results["tiny-qwen3_vl", backend]
    assert "128×128 image in 8 steps" in results["Pocket", "fake-quant NVFP4"]
    assert any(backend.startswith("tensorrt") for _, backend in results)
