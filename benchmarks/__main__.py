"""Run the named benchmarks, or all of them, each in a process of its own.

The GPU's checks run on their own, and have options: see `python -m benchmarks gpu --help`.
"""

import argparse
import subprocess
import sys

NAMES = (
    "ask_speed",
    "ask_cpu",
    "ask_memory",
    "conversation_traffic",
    "media",
    "generate_speed",
    "generate_memory",
    "generate_estimate",
    "drive",
    "quant",
    "packed_traffic",
    "ask_packed",
    "engine_rehearsal",
    "server_throughput",
    "scan",
    "episodes",
    "soak",
)


def main() -> int:
    if sys.argv[1:2] == ["gpu"]:
        from benchmarks.gpu import command

        return command.main(sys.argv[2:])
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {unknown.pop()}; choose from {', '.join(NAMES)}")
    failures = 0
    for name in names:
        print(f"\n## {name}", flush=True)
        failures += subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode != 0
    return failures


if __name__ == "__main__":
    raise SystemExit(main())
