"""Peak memory of Cosmos-Reason2-2B's full shape, with random weights, against the estimate."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measure import Measurement, Row, in_fresh_process, print_table
from benchmarks.reasoner_full_size import write_checkpoint
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Done
from cosmos_demo.examples import load_examples
from cosmos_demo.models.plan import Plan
from cosmos_demo.units import format_bytes
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.machines import cpu

TOLERANCE = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path, default=load_examples()["warehouse"].video)
    clip = parser.parse_args().clip
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(write_checkpoint, folder)
        # The CPU's own choice, and then with memory for BF16 alone, as on a GPU.
        print_table([row(in_fresh_process(answer, folder, clip, free)) for free in (20, 12)])


def row(measured: Measurement[tuple[Plan, Done]]) -> Row:
    plan, done = measured.value
    estimate, peak = plan.footprint.total, measured.peak_bytes
    error = peak / estimate - 1
    measure = f"Peak memory in {plan.arithmetic.upper()}, {done.prompt_tokens:,} prompt tokens"
    result = f"{format_bytes(peak)} against an estimate of {format_bytes(estimate)}, {error:+.0%}"
    return Row(measure, result, f"within {TOLERANCE:.0%}", abs(error) <= TOLERANCE)


def answer(folder: str, clip: Path, gigabytes: float) -> tuple[Plan, Done]:
    manager = Manager(detect=lambda: cpu(gigabytes))
    request = AskRequest(clip, "Is it safe to turn right?", AskOptions(folder, max_tokens=8))
    *_, done = AskWorkflow(manager).ask(request)
    assert isinstance(done, Done)
    assert done.new_tokens > 0
    return manager.plan(manager.reasoner(folder)), done


if __name__ == "__main__":
    main()
