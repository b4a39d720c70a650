"""The `onnx` backend: the first choice on a CPU, and on a Mac the last."""

import platform
from functools import partial
from pathlib import Path

from cosmos_demo.backends.base import Backend
from cosmos_demo.backends.onnx import plans
from cosmos_demo.backends.store import EngineFolder, default_folder
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.graphs import ONNX_EXPORTER
from cosmos_demo.hardware import Hardware
from cosmos_demo.hub import revision_of
from cosmos_demo.models.loaded import LoadedModel, LoadRequest
from cosmos_demo.models.plan import NO_BUILDS, Builds, Plan


class OnnxBackend(Backend):
    name = plans.NAME
    title = "ONNX Runtime"
    kinds = (Reasoner,)
    precisions = tuple(plans.BITS)

    def is_last_resort(self, hardware: Hardware) -> bool:
        return hardware.gpu is not None

    def plans(self, model: Reasoner, hardware: Hardware, builds: Builds) -> list[Plan]:
        return plans.plans(model, hardware, builds)

    def builds(self, model: Reasoner, source: Path, hardware: Hardware) -> Builds:
        if not hardware.onnxruntime:
            return NO_BUILDS
        # A stale one counts as absent, since it is converted again without being asked for.
        return {
            f"{self.name} {precision}": status
            for precision in self.precisions
            if (status := _stored(model, source, precision, hardware).status())
            and status.state != "stale"
        }

    def builds_at_load(self, plan: Plan, builds: Builds) -> bool:
        return plan.build_key not in builds

    def prepare(self, model: Reasoner, load: LoadRequest) -> None:
        from cosmos_demo.backends.onnx.convert import convert_once

        convert_once(model, _stored(model, load.folder, load.plan.precision, load.hardware), load)

    def load(self, model: Reasoner, load: LoadRequest) -> LoadedModel:
        from cosmos_demo.backends.onnx.convert import unusable_on_failure
        from cosmos_demo.backends.onnx.reasoner import OnnxNetwork
        from cosmos_demo.models.reasoners.loaded import load_reasoner

        folder = _stored(model, load.folder, load.plan.precision, load.hardware).folder
        with unusable_on_failure("loaded"):
            return load_reasoner(model, load, partial(OnnxNetwork, folder))


def _stored(model: Reasoner, source: Path, precision: str, hardware: Hardware) -> EngineFolder:
    key = {
        "checkpoint": revision_of(source),
        "exporter": ONNX_EXPORTER,
        "onnxruntime version": hardware.onnxruntime,
        "kind of CPU": platform.machine(),
    }
    return EngineFolder(default_folder(model.name, f"onnx-{precision}", (model.id,)), key, "CPU")
