"""Labelling 2,000 LeRobot episodes against 200, when all of a camera's are in one file."""

import multiprocessing
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cosmos_demo
from benchmarks.measure import Row, in_fresh_process, print_table
from cosmos_demo.units import format_bytes
from tests.support.lerobot import CAMERAS, write_lerobot
from tests.support.scripted_server import ScriptedServer

FEW, MANY, FRAMES = 200, 2000, 20
# A few episodes first, so that imports and first calls do not flatter the ratio.
WARM_UP = 10


def _serve(pipe: Any) -> None:
    server = ScriptedServer()
    server.chat(lambda request: server.requests.clear() or ["Yes."])
    pipe.send(server.url)
    pipe.recv()


def _write(folder: Path, episodes: int) -> None:
    write_lerobot(
        folder,
        "v3.0",
        [FRAMES] * episodes,
        CAMERAS[:1],
        per_file=[episodes],
        paint=lambda number: np.full((64, 64, 3), number % 256, np.uint8),
        # LeRobot's own spacing of keyframes.
        options={"preset": "ultrafast", "x264-params": "keyint=2"},
    )


def _label(folder: Path, url: str) -> int:
    out, table = folder / "rows.jsonl", folder / "rows.csv"
    out.unlink(missing_ok=True)
    return cosmos_demo.batch(
        folder, "Did it {task}?", episodes=True, out=out, export=table, server=url, think=False
    ).answers


def main() -> None:
    pipe, far_end = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(
        target=_serve, args=(far_end,), daemon=True
    )
    server.start()
    url = pipe.recv()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {count: Path(scratch) / str(count) for count in (WARM_UP, FEW, MANY)}
        for count, folder in folders.items():
            _write(folder, count)
        warm_up = partial(_label, folders[WARM_UP], url)
        few, many = (
            in_fresh_process(_label, folders[count], url, prepare=warm_up) for count in (FEW, MANY)
        )
    server.kill()
    assert (few.value, many.value) == (FEW, MANY), "some episodes have no answer"
    time, memory = many.cpu_seconds / few.cpu_seconds, many.peak_bytes / few.peak_bytes
    seconds = f"{time:.1f}×: {many.cpu_seconds:.1f} s against {few.cpu_seconds:.1f} s"
    sizes = f"{memory:.2f}×: {format_bytes(many.peak_bytes)} against {format_bytes(few.peak_bytes)}"
    print_table(
        [
            Row(f"CPU time, {MANY:,} episodes against {FEW}", seconds, "11×", time <= 11),
            Row("Peak memory", sizes, "1.1×", memory <= 1.1),
        ]
    )


if __name__ == "__main__":
    main()
