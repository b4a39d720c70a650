"""What packing a reasoner's language model saves, and how far its answers then differ."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, in_fresh_process, print_table
from benchmarks.reasoner_full_size import write_checkpoint
from cosmos_demo.catalog.reasoners import STAND_IN
from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import load_examples
from cosmos_demo.hardware import Hardware
from cosmos_demo.media import read_clip
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_bytes
from tests.support.asking import job
from tests.support.machines import cpu, gpu

FRAMES, TOKENS = 4, 48
PACKINGS = ("fp8", "nvfp4")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    examples = [example.video for example in load_examples().values()]
    parser.add_argument("clips", nargs="*", type=Path, default=examples, metavar="CLIP")
    rows = in_fresh_process(agreement_rows, parser.parse_args().clips).value
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(write_checkpoint, folder)
        dense = in_fresh_process(full_size_bytes, folder, "bf16").value
        for packing in PACKINGS:
            loaded = in_fresh_process(full_size_bytes, folder, packing)
            result = (
                f"{format_bytes(loaded.value)} of weights against {format_bytes(dense)}; "
                f"peak {format_bytes(loaded.peak_bytes)} while loading"
            )
            rows.append(Row(f"Reason2-2B's shape in {packing.upper()}", result))
    print_table(rows)


def load(name: str, precision: str, planned_for: Hardware) -> Any:
    """Into system memory, whichever machine it is planned for."""
    from cosmos_demo.backends.torch.backend import load_in_torch

    manager = Manager(detect=lambda: planned_for, precision=precision)
    model = manager.reasoner(name)
    folder = manager.files(model).fetch(RunContext())
    return load_in_torch(model, LoadRequest(folder, manager.plan(model), cpu()))


def full_size_bytes(folder: str, precision: str) -> int:
    return int(load(folder, precision, gpu(24)).held_bytes())


def agreement_rows(clips: list[Path]) -> list[Row]:
    from cosmos_demo.backends.agreement import compare, trace

    question = "Describe what happens in this video."
    read = (read_clip(clip, max_frames=FRAMES, max_side=STAND_IN.family.max_side) for clip in clips)
    jobs = [job(clip, question, think=False, max_tokens=TOKENS) for clip in read]
    dense = load(STAND_IN.id, "fp32", cpu())
    leader, rows = trace(dense, jobs, None, lambda _: None), []
    for packing in PACKINGS:
        packed = load(STAND_IN.id, packing, cpu())
        found = compare(leader, trace(packed, jobs, leader, lambda _: None))
        sizes = f"{format_bytes(packed.held_bytes())} against {format_bytes(dense.held_bytes())}"
        result = f"{found} over {len(leader.logits)} tokens; {sizes} in FP32"
        rows.append(Row(f"{STAND_IN.name} in {packing.upper()}", result))
    return rows


if __name__ == "__main__":
    main()
