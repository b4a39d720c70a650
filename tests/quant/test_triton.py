"""The CUDA kernels without a GPU: their logic under the interpreter, and that they compile."""

import os
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest

from cosmos_demo.quant.kernels.choose import TRITON_CAPABILITIES

triton = pytest.importorskip("triton")

from cosmos_demo.quant.kernels import fused, matvec, pack_fp4  # noqa: E402

pytestmark = pytest.mark.slow
# Each GPU in the precision that it gets, and FP16 on one that may be asked for it.
TARGETS = [(each, "bf16" if each >= 80 else "fp16") for each in TRITON_CAPABILITIES]
TARGETS.append((89, "fp16"))


def test_the_kernels_logic_in_the_interpreter():
    # Triton reads the switch once, as it is imported.
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--noconftest", "tests/quant/interpreted.py"],
        env=os.environ | {"TRITON_INTERPRET": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.fixture
def assembly(tmp_path, monkeypatch):
    """Compiles a kernel as its launch would: with aligned pointers, and any sizes."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))

    def build(kernel, capability, pointers, constants, warps=4):
        types = [f"*{each}" for each in pointers]
        types += ["i32"] * (len(kernel.arg_names) - len(pointers) - len(constants))
        types += ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(
            kernel,
            signature=dict(zip(kernel.arg_names, types, strict=True)),
            constexprs=constants,
            attrs={(index,): [["tt.divisibility", 16]] for index in range(len(pointers))},
        )
        target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
        compiled = triton.compile(source, target=target, options={"num_warps": warps})
        assert compiled.asm["cubin"].startswith(b"\x7fELF")
        return compiled.asm["ptx"]

    return build


@pytest.mark.parametrize(("capability", "dtype"), TARGETS)
def test_unpacking_compiles_for_every_gpu(assembly, capability, dtype):
    pointers = ["u8", "u8", "fp32", "fp32", "i16" if dtype == "bf16" else dtype]
    constants = {"BLOCKS": fused.BLOCKS_A_PROGRAM}
    ptx = assembly(fused.dequantize_blocks, capability, pointers, constants)
    assert "st.global.v4" in ptx, "Stores should be 16 bytes wide."


@pytest.mark.parametrize(("target", "tile"), list(zip(TARGETS, cycle(matvec.TILES))), ids=str)
def test_the_fused_products_compile_for_every_gpu(assembly, target, tile):
    (capability, dtype), constants = target, {"OUTPUTS": tile.outputs, "WORDS": 32 * tile.warps}
    for kernel, scales in ((matvec.fp8_rows, [dtype]), (matvec.nvfp4_rows, ["u8", "fp32"])):
        ptx = assembly(kernel, capability, [dtype, dtype, "i64", *scales], constants, tile.warps)
        assert "ld.global.v4" in ptx, "Inputs should be loaded 16 bytes at a time."
        # Between its first and last load, the loop over the weight should never wait for others.
        assert "bar.sync" not in ptx[ptx.index("ld.global.b64") : ptx.rindex("ld.global.v4")]


@pytest.mark.parametrize("capability", [each for each in TRITON_CAPABILITIES if each >= 100])
def test_packing_compiles_for_every_gpu_with_fp4_tensor_cores(assembly, capability):
    constants = {"BLOCKS": pack_fp4.BLOCKS_A_PROGRAM}
    ptx = assembly(pack_fp4.pack_blocks, capability, ["bf16", "fp32", "u8", "u8"], constants)
    assert "div.rn" in ptx
