"""Rewrite the README's table of which GPU gets which backend, from the planner itself."""

import re
from pathlib import Path

from cosmos_demo.catalog.generators import GENERATORS
from cosmos_demo.catalog.reasoners import REASONERS
from cosmos_demo.engines.machines import MACHINES
from cosmos_demo.engines.manager import Manager
from cosmos_demo.workflows.status import machine_status

README = Path(__file__).parents[1] / "README.md"
_HEAD = "| Machine | Ask | Generate | Both stay loaded |\n| --- | --- | --- | --- |\n"


def table() -> str:
    rows = []
    for hardware in MACHINES.values():
        found = machine_status(Manager(), [*REASONERS.values(), *GENERATORS.values()], hardware)
        defaults = [
            f"{each.name.removeprefix('Cosmos-')}{' (not Cosmos)' * each.stand_in}: {each.label}"
            for each in found.models.values()
            if each.default
        ]
        cells = [hardware.device_name, *defaults, "Yes" if found.defaults_stay_together else "No"]
        rows.append(f"| {' | '.join(cells)} |\n")
    return _HEAD + "".join(rows)


def main() -> None:
    text = README.read_text("utf-8")
    README.write_text(re.sub(r"\| Machine \|.*\n(\|.*\n)+", lambda _: table(), text), "utf-8")


if __name__ == "__main__":
    main()
