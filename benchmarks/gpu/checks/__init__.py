"""Each file here is one group of checks, and is found by being here. It has:

- `SECONDS`, the time that is kept for it at full size. Together they fit the command's budget.
- `run(bench: Bench) -> Iterator[Result]`, which raises `Skip` if it cannot run on this machine.

A check makes its own weights, and imports only what `scripts/gather_gpu_wheels.py` provides.
"""
