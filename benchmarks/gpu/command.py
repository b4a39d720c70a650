"""Check each fast path against the stock libraries on this GPU, and time it.

It needs no network and no model, and ends within 8 minutes. It exits with 1 if a check fails.
"""

import argparse
import math
import pkgutil
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.gpu import checks
from benchmarks.gpu.supervisor import NoGpu, Outcome, run_groups
from benchmarks.measure import print_cells
from cosmos_demo.errors import UserError
from cosmos_demo.storage import write_json

# A little under 8 minutes, which leaves time to clear up.
BUDGET_SECONDS = 470
GROUPS = [module.name for module in pkgutil.iter_modules(checks.__path__)]


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks gpu", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--tiny", action="store_true", help="use tiny models, on any device")
    parser.add_argument(
        "--json", type=Path, default=Path("build/gpu.json"), help="default: %(default)s"
    )
    parser.add_argument(
        "--seconds", type=float, default=BUDGET_SECONDS, help="the time limit; default: %(default)s"
    )
    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group is called {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if not 0 < options.seconds < 10**6:
        parser.error("--seconds must be above 0 and below a million")
    modules = [f"{checks.__name__}.{name}" for name in dict.fromkeys(options.groups or GROUPS)]
    started = time.monotonic()
    try:
        outcome = run_groups(modules, options.tiny, options.seconds)
        return report(outcome, options.tiny, time.monotonic() - started, options.json)
    except NoGpu:
        parser.error("torch finds no GPU here. To run the same checks on tiny models, add --tiny.")
    except UserError as error:
        parser.error(str(error))


def report(outcome: Outcome, tiny: bool, seconds: float, path: Path) -> int:
    """Print the table, write the JSON, and give the exit status."""
    rows = [
        (module.rpartition(".")[2], result)
        for module, results in outcome.results.items()
        for result in results
    ]
    machine = dict(outcome.machine)
    size = "Tiny models, whose speed means nothing," if tiny else "Full-size models"
    print(f"\n{size} with random weights on: {machine.pop('name', 'an unknown device')}")
    print(", ".join(f"{name} {value}" for name, value in machine.items()), end="\n\n")
    print_cells(
        ("Group", "Measure", "Result", "Target", "Verdict"),
        [(group, each.measure, each.result, each.target, each.verdict) for group, each in rows],
    )
    results = [{"group": group, **asdict(result)} for group, result in rows]
    for result in results:
        # JSON has no NaN, which is what a broken kernel's error often is.
        result["values"] = {k: v if math.isfinite(v) else None for k, v in result["values"].items()}
    facts = {"tiny": tiny, "seconds": round(seconds, 1), "machine": outcome.machine}
    write_json(path, {"format": 1, **facts, "results": results})
    failures = sum(result.verdict == "failed" for _, result in rows)
    print(f"\n{failures or 'None'} failed, in {seconds:.0f} s. The figures are in {path}")
    return int(failures > 0)
