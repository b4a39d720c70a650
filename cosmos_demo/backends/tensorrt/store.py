"""Where a TensorRT engine is stored, and what makes it stale."""

import platform
from pathlib import Path

from cosmos_demo.backends.store import EngineFolder, default_folder
from cosmos_demo.backends.tensorrt.limits import profile_for
from cosmos_demo.backends.tensorrt.versions import RTX
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.graphs import TENSORRT_EXPORTER
from cosmos_demo.hardware import Hardware
from cosmos_demo.hub import revision_of


def engine_folder_for(
    model: Reasoner | Generator,
    source: Path,
    precision: str,
    target: Hardware,
    out: Path | None = None,
) -> EngineFolder:
    assert target.gpu is not None
    assert target.tensorrt is not None
    gpu = "capability {}.{}".format(*target.gpu.capability)
    # A classic engine is tuned to one model of GPU. TensorRT-RTX does that part at run time.
    gpu += "" if target.tensorrt.module == RTX else f", {target.gpu.name}"
    key = {
        "checkpoint": revision_of(source),
        "exporter": TENSORRT_EXPORTER,
        "precision": precision,
        "largest input": {axis: list(lengths) for axis, lengths in profile_for(model).items()},
        "TensorRT version": str(target.tensorrt),
        "GPU": gpu,
        "system": f"{platform.system()} {platform.machine()}",
    }
    # A reasoner's key also names the backend that one request asked for.
    name = model.id if isinstance(model, Reasoner) else model.key
    folder = out or default_folder(model.name, precision, (name, gpu))
    return EngineFolder(folder, key, target.gpu.name)
