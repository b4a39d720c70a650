"""Gather the wheels that `python -m benchmarks gpu` needs on a machine with no network.

    python -m scripts.gather_gpu_wheels

That machine has x86-64 Linux, Python 3.12, torch, torchvision and Triton. It gets the versions that
are installed here. TensorRT is too large to carry, and its checks skip without it.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cosmos_demo.units import format_bytes

ON_THE_MACHINE = ("torch", "torchvision", "triton")
NEEDED = ("accelerate", "diffusers", "platformdirs", "psutil", "pydantic", "transformers")
MOST_BYTES = 50_000_000
_MARKERS = {
    "python_version": "3.12",
    "python_full_version": "3.12.0",
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
}
# pip matches these exactly, so each glibc that a wheel may be tagged with is named.
_PLATFORMS = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 29)))


def with_dependencies(names: Iterable[str], markers: Mapping[str, str]) -> set[str]:
    """Of those that are installed here. `markers` says how the target differs from this machine."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) in found:
            continue
        try:
            requirements = map(Requirement, metadata.requires(name) or ())
        except metadata.PackageNotFoundError:
            continue
        found.add(name)
        waiting += [
            each.name
            for each in requirements
            if not each.marker or each.marker.evaluate({**markers, "extra": ""})
        ]
    return found


def pins() -> list[str]:
    lacking = with_dependencies(NEEDED, _MARKERS) - with_dependencies(ON_THE_MACHINE, _MARKERS)
    return [f"{name}=={metadata.version(name)}" for name in sorted(lacking | set(NEEDED))]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/gpu-wheels"))
    folder = parser.parse_args(arguments).folder
    if any(folder.glob("*.whl")):
        parser.error(f"{folder} already has wheels, and two versions of one would clash")
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
    options += [f"--dest={folder}", *(f"--platform={each}_x86_64" for each in _PLATFORMS)]
    if subprocess.run([sys.executable, "-m", "pip", "download", *options, *pins()]).returncode:
        sys.exit("pip could not download the wheels.")
    sizes = [wheel.stat().st_size for wheel in folder.glob("*.whl")]
    print(f"{len(sizes)} wheels, {format_bytes(sum(sizes))}, are in {folder}")
    if sum(sizes) > MOST_BYTES:
        sys.exit(f"That is over the limit of {format_bytes(MOST_BYTES)}.")
    print("Copy them to the machine with this checkout, and run there:")
    print(f"  python -m pip install --no-index --no-deps --target build/site {folder}/*.whl")
    print("  PYTHONPATH=build/site python -m benchmarks gpu")


if __name__ == "__main__":
    main()
