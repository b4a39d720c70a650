"""Build an engine and check it, stepping down in precision where one fails."""

from dataclasses import replace

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.store import EngineFolder
from cosmos_demo.backends.tensorrt import plans, preflight
from cosmos_demo.backends.tensorrt.loading import check_and_record, record_fault
from cosmos_demo.backends.tensorrt.store import engine_folder_for
from cosmos_demo.backends.tensorrt.versions import TensorRtFailure
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Plan
from cosmos_demo.settings import home
from cosmos_demo.units import format_bytes


def candidates(request: BuildRequest, here: Hardware) -> list[Plan]:
    """The engines to try, best first, or a `UserError`."""
    target = preflight.buildable_target(request.model, here, request.assumed)
    precisions = preflight.precisions_to_try(request.model, target, request.precision)
    offered = plans.plans(request.model, target, plans.as_if_built(precisions))
    wanted = [plan for plan in offered if plan.precision in precisions]
    if not any(plan.runs for plan in wanted):
        problem = f"An engine for {request.model.name} could not be used. {wanted[0].reason}"
        raise UserError(problem, "Free some GPU memory, or choose a smaller model.")
    return [plan for plan in wanted if plan.runs]


def check_room(request: BuildRequest, precision: str, here: Hardware) -> None:
    if request.out:
        from cosmos_demo.results import check_destination

        check_destination(request.out, "Give another folder as --out.")
    preflight.check_room(request.model, precision, request.out or home(), here)


def build_engine(request: BuildRequest, load: LoadRequest) -> None:
    model = request.model
    target = preflight.buildable_target(model, load.hardware, request.assumed)
    for plan in candidates(request, load.hardware):
        stored = engine_folder_for(model, load.folder, plan.precision, target, request.out)
        if _build_one(request, stored, target, replace(load, plan=plan)):
            size = format_bytes(sum(file.bytes for file in stored.manifest().files.values()))
            load.run.note(f"{plan.label}: {size} in {stored.folder}")
            return
    raise UserError(
        f"No engine for {model.name} passed its check, so it stays on PyTorch.",
        "To try one again, name it with `cosmos-demo build --precision`.",
    )


def _build_one(
    request: BuildRequest, stored: EngineFolder, target: Hardware, load: LoadRequest
) -> bool:
    from cosmos_demo.backends.tensorrt.export import Export

    model, run, label, precision = request.model, load.run, load.plan.label, load.plan.precision
    status, for_elsewhere = stored.status(), bool(request.assumed or request.out)
    if status and status.state == "failed" and request.precision is None:
        run.note(f"{label}: {status.reason}")
        return False
    run.progress("Looking for an engine")
    if status and status.state in ("passed", "unchecked") and stored.is_intact():
        run.note(f"{label}: its engine is up to date.")
    else:
        check_room(request, precision, load.hardware)
        export = Export(model, load.folder, precision, target, load.hardware, run)
        try:
            export.into(stored, keep_graphs=request.out is not None)
        except TensorRtFailure as failure:
            if for_elsewhere or (reason := record_fault(stored, failure)) is None:
                raise
            run.note(f"{label}: {reason}")
            return False
    if for_elsewhere:
        name = engine_folder_for(model, load.folder, precision, target).folder.name
        run.note(
            f"{label}: it has not been run. The app checks it at first use, if it finds it as "
            f"engines/{name} under COSMOS_DEMO_HOME, on {stored.key['system']} with "
            f"{target.tensorrt} and a GPU like the {target.device_name}."
        )
        return True
    if stored.state() == "unchecked":
        run.note(f"{label}: {check_and_record(model, stored, load).reason}")
    return stored.state() == "passed"
