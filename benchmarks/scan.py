"""Scan a clip, and one ten times as long: time should grow in line, and memory stay flat."""

import tempfile
import time
from pathlib import Path

from benchmarks.measure import Row, in_fresh_process, print_table
from benchmarks.media_clips import write_looped
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Found
from cosmos_demo.examples import load_examples
from cosmos_demo.units import format_bytes
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.tiny_reasoners import build_reasoner

SECONDS = 80


def _scan(model: str, clip: Path) -> tuple[float, int]:
    ask_workflow = AskWorkflow(manager := Manager("torch"))
    list(manager.run(manager.reasoner(model), None))
    request = AskRequest(clip, "What happens?", AskOptions(model, think=False), scan=True)
    started = time.perf_counter()
    windows = sum(isinstance(event, Found) for event in ask_workflow.ask(request))
    return time.perf_counter() - started, windows


def main() -> None:
    with tempfile.TemporaryDirectory() as place:
        model = build_reasoner(Path(place) / "model", "qwen3_vl", script=("Something", "happens."))
        runs = []
        for seconds in (SECONDS, 10 * SECONDS):
            write_looped(
                load_examples()["warehouse"].video, clip := Path(place) / f"{seconds}.mp4", seconds
            )
            runs.append(in_fresh_process(_scan, str(model), clip))
    short, long = runs
    slower, larger = long.value[0] / short.value[0], long.peak_bytes / short.peak_bytes - 1
    times = [f"{run.value[0]:.1f} s for {run.value[1]} windows" for run in runs]
    peaks = [format_bytes(run.peak_bytes) for run in runs]
    print_table(
        [
            Row(
                "Time",
                f"{slower:.1f}×: {times[1]}, against {times[0]}",
                "At most 11×",
                slower <= 11,
            ),
            Row(
                "Peak memory",
                f"{larger:+.0%}: {peaks[1]} against {peaks[0]}",
                "Within 10%",
                larger <= 0.1,
            ),
        ]
    )


if __name__ == "__main__":
    main()
