"""The `tensorrt` backend: engines that are built ahead, and checked before their first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosmos_demo.backends.base import BuildingBackend, BuildRequest, Unusable
from cosmos_demo.backends.store import EngineFolder
from cosmos_demo.backends.tensorrt import builder, plans
from cosmos_demo.backends.tensorrt.limits import check_recipe
from cosmos_demo.backends.tensorrt.loading import check_and_record, load_engine, record_fault
from cosmos_demo.backends.tensorrt.store import engine_folder_for
from cosmos_demo.backends.tensorrt.versions import TensorRtUnavailable
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import Outage, UserError, is_out_of_memory
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadedModel, LoadRequest
from cosmos_demo.models.plan import NO_BUILDS, Builds, Plan


class TensorRtBackend(BuildingBackend):
    name = plans.NAME
    title = "TensorRT"
    kinds = (Reasoner, Generator)
    precisions = ("bf16", "fp16", "fp8", "nvfp4")

    def plans(self, model: Reasoner | Generator, hardware: Hardware, builds: Builds) -> list[Plan]:
        return plans.plans(model, hardware, builds)

    def builds(self, model: Reasoner | Generator, source: Path, hardware: Hardware) -> Builds:
        if hardware.tensorrt is None or plans.obstacle(model, hardware):
            return NO_BUILDS
        return {
            precision: status
            for precision in plans.engine_precisions(model, hardware)
            if (status := engine_folder_for(model, source, precision, hardware).status())
        }

    def prepare(self, model: Reasoner | Generator, load: LoadRequest) -> None:
        stored = _stored(model, load)
        if not stored.is_intact():
            raise Unusable("Its engine is corrupt, and needs a rebuild.")
        if stored.state() != "passed":
            load.unload_all()
            with _temporary_faults():
                check = check_and_record(model, stored, load)
            if not check.passed:
                raise Unusable(check.reason)
            load.run.note(f"{load.plan.label}: {check.reason}")

    def load(self, model: Reasoner | Generator, load: LoadRequest) -> LoadedModel:
        with _temporary_faults():
            return load_engine(model, load, _stored(model, load).folder)

    def check_job(self, model: Reasoner | Generator, job: object) -> None:
        if isinstance(model, Generator) and (recipe := getattr(job, "recipe", None)):
            check_recipe(model, recipe)

    def record_failure(
        self, model: Reasoner | Generator, load: LoadRequest, error: Exception
    ) -> Exception | None:
        try:
            reason = record_fault(_stored(model, load), error)
        except UserError as fatal:
            return fatal
        return Outage(reason, "Try again: that engine is no longer used.") if reason else None

    def assumed_builds(self, model: Reasoner | Generator, hardware: Hardware) -> Builds:
        return plans.as_if_built(plans.default_precisions(model, hardware))

    def check_build(self, request: BuildRequest, here: Hardware, builds: Builds) -> Plan:
        first = builder.candidates(request, here)[0]
        if request.assumed or not builds:
            builder.check_room(request, first.precision, here)
        return first

    def build(self, request: BuildRequest, load: LoadRequest) -> None:
        builder.build_engine(request, load)


def _stored(model: Reasoner | Generator, load: LoadRequest) -> EngineFolder:
    return engine_folder_for(model, load.folder, load.plan.precision, load.hardware)


@contextmanager
def _temporary_faults() -> Iterator[None]:
    try:
        yield
    except TensorRtUnavailable as failure:
        raise Unusable(failure.problem, temporary=True) from None
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        reason = "Memory ran out as its engine was loaded or checked."
        raise Unusable(reason, temporary=True) from None
