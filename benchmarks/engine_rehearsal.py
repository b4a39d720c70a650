"""Build the FP8 engine of Reason2-2B's full shape for an RTX 5090. Needs 13 GB of disk."""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import Row, in_fresh_process, print_table
from benchmarks.reasoner_full_size import write_checkpoint
from cosmos_demo import cli
from cosmos_demo.backends.store import MANIFEST
from cosmos_demo.units import format_bytes
from tests.support.tensorrt_kernels import readers_of_the_past

TARGET_BYTES = 24 * 2**30


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model"), Path(scratch, "engine")
        in_fresh_process(write_checkpoint, str(model))
        command = ["build", "--model", str(model), "--assume", "rtx-5090", "--out", str(out)]
        built = in_fresh_process(cli.main, command)
        assert built.value == 0
        manifest = json.loads((out / MANIFEST).read_text())
        assert manifest["key"]["precision"] == "fp8"
        readers = in_fresh_process(readers_of_the_past, out / "decoder.onnx", (12, 0)).value
    peak = built.peak_bytes
    rows = [
        Row("Peak memory", format_bytes(peak), "within 24 GiB", peak <= TARGET_BYTES),
        Row("Time to calibrate, export and build", f"{built.wall_seconds:.0f} s"),
    ]
    for name, report in manifest["reports"].items():
        size, working = manifest["files"][f"{name}.engine"]["bytes"], report["activation_bytes"]
        rows.append(
            Row(f"The {name} engine", f"{format_bytes(size)}, {format_bytes(working)} scratch")
        )
    products = readers.pop("gemm")
    copies = f"{readers.total()}, beside {products} products that read it in place"
    rows.append(Row("Kernels that copy the decoder's past", copies, "None", not readers))
    print_table(rows)


if __name__ == "__main__":
    main()
