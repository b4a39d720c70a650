"""The process that runs the checks. It reports as it goes, since it may crash or be ended."""

import os
import platform
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, metadata
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.gpu.results import Result
from cosmos_demo.hardware import Hardware

_LIBRARIES = ("torch", "triton", "transformers", "diffusers")


class Ready(NamedTuple):
    machine: dict[str, str]
    # The time that each group asks for, by its module.
    seconds: dict[str, float]


class Finished(NamedTuple):
    # After an error the device may be unusable, so the next group gets a new process.
    worker_ends: bool


def work(parent: Connection, modules: Sequence[str], tiny: bool, scratch: Path) -> None:
    """Sends `Ready`, and then for each module its results and `Finished`."""
    os.environ |= {"HF_HUB_OFFLINE": "1", "COSMOS_DEMO_HOME": str(scratch / "home")}
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from benchmarks.gpu.bench import Bench, Skip
    from cosmos_demo.models.loaded import release_memory

    parent.send(Ready(_describe(_hardware()), {name: _seconds_of(name) for name in modules}))
    for name in modules:
        try:
            with TemporaryDirectory(dir=scratch) as folder:
                for result in import_module(name).run(Bench(_hardware(), tiny, Path(folder))):
                    parent.send(result)
        except Skip as reason:
            parent.send(Result("The rest", str(reason), verdict="skipped"))
        except Exception as error:
            traceback.print_exc()
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            parent.send(Result("The rest", cause, verdict="failed"))
            parent.send(Finished(worker_ends=True))
            return
        release_memory()
        parent.send(Finished(worker_ends=False))


def _seconds_of(module: str) -> float:
    with suppress(Exception):  # It is reported when its turn comes.
        return float(import_module(module).SECONDS)
    return 0.0


def _hardware() -> Hardware:
    import torch

    from cosmos_demo.engines.detect import detect_hardware, read_ram

    # With no GPU, detection would spend seconds on measuring the CPU.
    has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
    return detect_hardware() if has_gpu else Hardware(read_ram())


def _describe(hardware: Hardware) -> dict[str, str]:
    facts = {"device": hardware.device, "name": hardware.device_name}
    if hardware.gpu and hardware.nvidia:
        facts["capability"] = "{}.{}".format(*hardware.gpu.capability)
    facts["python"] = platform.python_version()
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            facts[library] = metadata.version(library)
    return facts | ({"tensorrt": str(hardware.tensorrt)} if hardware.tensorrt else {})
