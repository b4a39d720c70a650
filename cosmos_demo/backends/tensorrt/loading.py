"""Load a stored engine, check it against PyTorch, and store what is found."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cosmos_demo.backends.store import Check, EngineFolder
from cosmos_demo.backends.tensorrt.plans import peer_plan
from cosmos_demo.backends.tensorrt.versions import TensorRtFailure, TensorRtUnavailable
from cosmos_demo.backends.torch.backend import load_in_torch
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.models.loaded import LoadedModel, LoadRequest, release_memory


def load_engine(model: Reasoner | Generator, load: LoadRequest, folder: Path) -> LoadedModel:
    if isinstance(model, Reasoner):
        from cosmos_demo.backends.tensorrt.reasoner import TensorRtNetwork
        from cosmos_demo.models.reasoners.loaded import load_reasoner

        return load_reasoner(model, load, partial(TensorRtNetwork, folder))
    from cosmos_demo.backends.tensorrt.generator import use_engine
    from cosmos_demo.models.generators.loaded import load_generator

    assert load.hardware.tensorrt is not None
    return load_generator(model, load, partial(use_engine, load.hardware.tensorrt, folder))


def check_and_record(model: Reasoner | Generator, stored: EngineFolder, load: LoadRequest) -> Check:
    """It needs the whole GPU."""
    from cosmos_demo.backends.tensorrt.check import check_engine

    load_peer = partial(load_in_torch, model, replace(load, plan=peer_plan(model, load.hardware)))
    load_own = partial(load_engine, model, load, stored.folder)
    try:
        with stored.being_checked():
            finding = check_engine(model, load.plan.precision, load_peer, load_own, load.run)
    except (TensorRtFailure, RuntimeError) as error:
        if (reason := record_fault(stored, error)) is None:
            raise
        check = Check(passed=False, reason=reason)
    else:
        check = Check(passed=finding.passed, reason=str(finding))
        stored.record_check(check.passed, check.reason)
    release_memory()
    return check


def record_fault(stored: EngineFolder, error: Exception) -> str | None:
    """If `error` is the engine's own fault, store that and give the reason.

    Raises a `UserError` where the fault has left the GPU unusable.
    """
    if isinstance(error, TensorRtUnavailable) or is_out_of_memory(error):
        return None
    if isinstance(error, TensorRtFailure):
        stored.record_check(False, error.problem)
        return error.problem
    # A faulty kernel shows only at torch's next wait for the GPU.
    if not (isinstance(error, RuntimeError) and "CUDA error" in str(error)):
        return None
    reason = f"Its engine made the GPU fail ({str(error).splitlines()[0]})."
    stored.record_check(False, reason)
    raise UserError(reason, "Restart the app. That engine is no longer used.")
