"""The `edge-llm` backend: the first choice on a Jetson, and the last elsewhere."""

from pathlib import Path

from cosmos_demo.backends.base import Backend, Traits
from cosmos_demo.backends.edge_llm.store import stored_check
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadedModel, LoadRequest
from cosmos_demo.models.plan import NO_BUILDS, Builds, Footprint, Plan, need_sentence
from cosmos_demo.models.reasoners.memory import estimate_footprint

_NAME = "edge-llm"
# Its own Python, CUDA context and runtime.
_PROCESS_BYTES = 1_000_000_000


class EdgeLlmBackend(Backend):
    name = _NAME
    title = "Edge-LLM"
    kinds = (Reasoner,)
    precisions = ("fp16",)
    traits = Traits(continues_replies=False)

    def is_last_resort(self, hardware: Hardware) -> bool:
        return not hardware.jetson

    def plans(self, model: Reasoner, hardware: Hardware, builds: Builds) -> list[Plan]:
        return [_plan(model, hardware, builds)]

    def builds(self, model: Reasoner, source: Path, hardware: Hardware) -> Builds:
        status = stored_check(source, hardware).status() if hardware.edge_llm else None
        return {_NAME: status} if status and status.state != "stale" else NO_BUILDS

    def builds_at_load(self, plan: Plan, builds: Builds) -> bool:
        return _NAME not in builds

    def load(self, model: Reasoner, load: LoadRequest) -> LoadedModel:
        from cosmos_demo.backends.edge_llm.loaded import start_server

        return start_server(model, load)


def _plan(model: Reasoner, hardware: Hardware, builds: Builds) -> Plan:
    in_fp16 = estimate_footprint(model, "fp16", model.packing)
    # It takes all of its memory at the start, and keeps it.
    footprint = Footprint(in_fp16.weights, in_fp16.cache + in_fp16.working + _PROCESS_BYTES, 0)
    installed, status = hardware.edge_llm, builds.get(_NAME)
    need = need_sentence(footprint, model.packing or "fp16", hardware)
    if not model.family.runs_on_edge_llm:
        reason = f"It does not support this architecture, {model.family.model_type}."
    elif model.quant_method == "compressed-tensors" and model.packing != "nvfp4":
        reason = "Of compressed-tensors checkpoints, it reads only those in NVFP4."
    elif hardware.gpu is None or hardware.apple or hardware.zerogpu:
        reason = "It needs an NVIDIA GPU of its own."
    elif installed is None:
        reason = "TensorRT Edge-LLM is not installed, or --edge-llm does not name it."
    elif installed.problem:
        reason = installed.problem
    elif footprint.total > hardware.memory.free:
        reason = need
    elif status and status.state == "failed":
        reason = status.reason
    else:
        checked = status.reason if status else "Its answers are checked before its first use."
        reason = f"{checked} {need}"
        return Plan(_NAME, "fp16", True, reason, footprint, packing=model.packing, build_name=_NAME)
    return Plan(_NAME, "", False, reason, footprint, build_name=_NAME)
