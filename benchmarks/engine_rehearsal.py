"""Build the FP8 engine of Reason2-2B's full shape for an RTX 5090. Needs 13 GB of disk."""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import Row, in_fresh_process, print_table
from benchmarks.reasoner_full_size import write_checkpoint
from cosmos_demo import cli
from cosmos_demo.backends.store import MANIFEST
from cosmos_demo.backends.tensorrt.limits import profile_for
from cosmos_demo.backends.tensorrt.versions import RTX, installed_runtime
from cosmos_demo.catalog.reasoners import REASON2_2B
from cosmos_demo.units import format_bytes

TARGET_BYTES = 24 * 2**30
SHORTER_PAST = 8192


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model"), Path(scratch, "engine")
        in_fresh_process(write_checkpoint, str(model))
        command = ["build", "--model", str(model), "--assume", "rtx-5090", "--out", str(out)]
        built = in_fresh_process(cli.main, command)
        assert built.value == 0
        manifest = json.loads((out / MANIFEST).read_text())
        assert manifest["key"]["precision"] == "fp8"
        with_less_past = in_fresh_process(decoder_scratch, out).value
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
    growth = manifest["reports"]["decoder"]["activation_bytes"] - with_less_past
    a_token = growth / (REASON2_2B.family.context_tokens - SHORTER_PAST)
    rows.append(
        Row("The decoder's scratch for each token of the past", f"{a_token / 1024:.1f} KiB")
    )
    print_table(rows)


def decoder_scratch(folder: Path) -> int:
    from cosmos_demo.backends.tensorrt.runtime import compile_engine

    runtime, profile = installed_runtime(RTX), profile_for(REASON2_2B)
    assert runtime is not None
    profile["past"] = (*profile["past"][:2], SHORTER_PAST)
    graph, plan = folder / "decoder.onnx", folder / "decoder.engine"
    return compile_engine(runtime, (12, 0), graph, plan, profile, lambda _: True).activation_bytes


if __name__ == "__main__":
    main()
