"""Whether Pocket Drive obeys its controls, through the app's own workflow, and how quickly."""

import argparse
import math
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import Row, print_table
from cosmos_demo.actions import steering_rows
from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.catalog.generators import POCKET_DRIVE
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.manager import Manager
from cosmos_demo.results import Result
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from scripts.pocket.drive.judge import Move, judge, move_in
from scripts.pocket.drive.render import draw
from scripts.pocket.drive.world import CHUNK, CRUISE, REVERSE, ROAD_PERIOD, SCENES, TURN

# Metres and radians for each row.
ARROWS = {
    "ahead": (CRUISE, 0),
    "left": (CRUISE, -TURN),
    "right": (CRUISE, TURN),
    "back": (REVERSE, 0),
}
KINDS = (*ARROWS, "curved path")
SHARE_RIGHT, MOST_SECONDS = 0.9, 3


@dataclass(frozen=True)
class Trial:
    kind: str
    asked: Move
    seen: Move
    inferred: Move
    seconds: float
    cpu_seconds: float
    last_frame: np.ndarray


class Driver:
    def __init__(self, seed: int, *, fp32: bool) -> None:
        self._rng = np.random.default_rng(seed)
        machine = replace(detect_hardware(), cpu_has_bf16=False) if fp32 else detect_hardware()
        self._workflow = GenerateWorkflow(Manager(detect=lambda: machine))

    def somewhere(self) -> np.ndarray:
        heading, distance, bend = self._rng.uniform((0, 0, -1), (math.tau, ROAD_PERIOD, 1))
        return np.array(draw(int(self._rng.integers(len(SCENES))), heading, distance, bend))

    def any_kind(self) -> str:
        return str(self._rng.choice(KINDS))

    def run(self, mode: str, *start: np.ndarray, rows: np.ndarray | None = None) -> Result:
        results: list[Result] = []
        options = GenerateOptions("", mode, seed=int(self._rng.integers(2**31)))
        request = GenerateRequest(options, POCKET_DRIVE.id, start, actions=rows)

        def keep(result: Result) -> Path:
            results.append(result)
            return Path()

        list(self._workflow.generate(request, keep))
        return results[0]

    def move(self, kind: str, picture: np.ndarray) -> Trial:
        forward, turn = ARROWS.get(kind) or (CRUISE, self._curve())
        rows = steering_rows(np.full(CHUNK, forward), turn, DOMAINS["av"])
        wall, cpu = time.perf_counter(), time.process_time()
        frames = self.run("forward", picture, rows=rows).frames
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        inferred = predicted_move(self.run("inverse", *frames))
        return Trial(kind, move_in(rows), judge(frames), inferred, wall, cpu, frames[-1])

    def _curve(self) -> np.ndarray:
        """Steering that changes during the move, and adds up to a clear turn."""
        while True:
            turn = np.interp(np.linspace(0, 3, CHUNK), range(4), self._rng.uniform(-0.1, 0.1, 4))
            if abs(math.degrees(turn.sum())) > 20:
                return turn


def predicted_move(result: Result) -> Move:
    assert result.actions is not None
    return move_in(result.actions)


def median_error(pairs: list[tuple[Move, Move]]) -> str:
    metres, degrees = np.median([np.abs(np.subtract(*pair)) for pair in pairs], axis=0)
    return f"median error {metres:.2f} m, {degrees:.1f}°"


def share_right(measure: str, pairs: list[tuple[Move, Move]]) -> Row:
    right = sum(asked.direction == got.direction for asked, got in pairs)
    result = f"{right} of {len(pairs)}; {median_error(pairs)}"
    return Row(measure, result, f"{SHARE_RIGHT:.0%}", right >= SHARE_RIGHT * len(pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    parser.add_argument("--trials", type=int, default=10, help="of each kind of move")
    parser.add_argument("--fp32", action="store_true", help="as on a CPU that has no BF16")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}")
    driver, trials = Driver(arguments.seed, fp32=arguments.fp32), range(arguments.trials)
    driver.move("ahead", driver.somewhere())  # Loads the model.

    single = [driver.move(kind, driver.somewhere()) for kind in KINDS for _ in trials]
    chain = [driver.move(driver.any_kind(), driver.somewhere())]
    while len(chain) < 3 * len(trials):
        chain.append(driver.move(driver.any_kind(), chain[-1].last_frame))
    policies = [driver.run("policy", driver.somewhere()) for _ in trials]

    every = single + chain
    seconds = median(trial.seconds for trial in every)
    rows = [
        share_right(kind.capitalize(), [(t.asked, t.seen) for t in single if t.kind == kind])
        for kind in KINDS
    ]
    rows += [
        share_right("One drive, chained by last frames", [(t.asked, t.seen) for t in chain]),
        share_right("Inverse dynamics, on all those moves", [(t.asked, t.inferred) for t in every]),
        # It follows the road, so its turns may be too gentle to have a clear direction.
        Row(
            "Policy: its video against its actions",
            median_error([(predicted_move(made), judge(made.frames)) for made in policies]),
        ),
        Row("A move, median", f"{seconds:.1f} s", f"{MOST_SECONDS} s", seconds <= MOST_SECONDS),
        Row("The same, in CPU time", f"{median(trial.cpu_seconds for trial in every):.1f} s"),
    ]
    print_table(rows)


if __name__ == "__main__":
    main()
