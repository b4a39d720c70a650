"""The `torch` and `fake-quant` backends."""

from cosmos_demo.backends.base import Backend, Traits
from cosmos_demo.backends.torch.generator_plans import generator_plan
from cosmos_demo.backends.torch.reasoner_plans import DENSE, PACKED, dense_plans, packed_plans
from cosmos_demo.catalog import Model
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.guards import Guard
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.guard.memory import guard_arithmetic, guard_footprint
from cosmos_demo.models.loaded import LoadedModel, LoadRequest
from cosmos_demo.models.plan import Builds, Plan, need_sentence


class TorchBackend(Backend):
    """The models' own libraries, with dense weights."""

    name = DENSE
    title = "PyTorch"
    kinds = (Reasoner, Generator, Guard)
    precisions = ("fp32", "bf16", "fp16")
    traits = Traits(takes_any_job=True)

    def plans(self, model: Model, hardware: Hardware, builds: Builds) -> list[Plan]:
        if isinstance(model, Reasoner):
            return dense_plans(model, hardware, builds)
        if isinstance(model, Generator):
            return [] if model.packed else [generator_plan(model, hardware)]
        arithmetic, footprint = guard_arithmetic(hardware), guard_footprint(model, hardware)
        runs = footprint.total <= hardware.memory.free
        reason = need_sentence(footprint, arithmetic, hardware)
        return [Plan(DENSE, arithmetic, runs, reason, footprint, offloaded=not footprint.weights)]

    def load(self, model: Model, load: LoadRequest) -> LoadedModel:
        return load_in_torch(model, load)


class FakeQuantBackend(Backend):
    """PyTorch with weights that stay packed in memory."""

    name = PACKED
    title = "PyTorch"
    kinds = (Reasoner, Generator)
    precisions = ("fp8", "nvfp4", "int4")
    traits = Traits(takes_any_job=True)

    def plans(self, model: Reasoner | Generator, hardware: Hardware, builds: Builds) -> list[Plan]:
        if isinstance(model, Reasoner):
            return packed_plans(model, hardware, builds)
        return [generator_plan(model, hardware)] if model.packed else []

    def load(self, model: Reasoner | Generator, load: LoadRequest) -> LoadedModel:
        return load_in_torch(model, load)


def load_in_torch(model: Model, load: LoadRequest) -> LoadedModel:
    if isinstance(model, Reasoner):
        from cosmos_demo.backends.torch.reasoner import load_network
        from cosmos_demo.models.reasoners.loaded import load_reasoner

        reasoner = load_reasoner(model, load, load_network)
        # ZeroGPU has no GPU while it loads.
        if load.hardware.device == "cuda" and not load.hardware.zerogpu:
            reasoner.warm_up(load.run)
        return reasoner
    if isinstance(model, Generator):
        from cosmos_demo.models.generators.loaded import load_generator

        return load_generator(model, load)
    from cosmos_demo.models.guard.loaded import load_guard

    return load_guard(model, load)
