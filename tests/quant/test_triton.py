"""The CUDA kernel without a GPU: its logic under the interpreter, and that it compiles."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cosmos_demo.quant.kernels.choose import TRITON_CAPABILITIES

triton = pytest.importorskip("triton")

INTERPRETED = """
import torch
from cosmos_demo.quant.kernels.choose import launch_triton, on_trial

for dtype in torch.bfloat16, torch.float16, torch.float32:
    kernel = on_trial(launch_triton, torch.device("cpu"), dtype)
    print(kernel.name)
"""


@pytest.mark.slow
def test_the_interpreted_kernel_passes_the_check_on_every_byte_and_scale():
    # Triton reads the switch once, as it is imported.
    run = subprocess.run(
        [sys.executable, "-c", INTERPRETED],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == ["triton"] * 3, run.stderr


@pytest.mark.slow
@pytest.mark.parametrize("capability", TRITON_CAPABILITIES)
@pytest.mark.parametrize("output", ["i16", "fp16"], ids=["bf16", "fp16"])
def test_the_kernel_compiles_for_every_gpu(capability, output, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from cosmos_demo.quant.kernels import fused

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = ["*u8", "*u8", "*fp32", "*fp32", f"*{output}", "i32", "constexpr"]
    aligned_pointers = {(index,): [["tt.divisibility", 16]] for index in range(5)}
    source = ASTSource(
        fused.dequantize_blocks,
        signature=dict(zip(fused.dequantize_blocks.arg_names, types, strict=True)),
        constexprs={"BLOCKS": fused.BLOCKS_A_PROGRAM},
        attrs=aligned_pointers,
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32))
    assert compiled.asm["cubin"].startswith(b"\x7fELF")
    assert "st.global.v4" in compiled.asm["ptx"], "Stores should be 16 bytes wide."
