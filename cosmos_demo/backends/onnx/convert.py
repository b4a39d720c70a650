"""Convert a checkpoint to onnxruntime's graphs, and keep them only if they pass their check."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from cosmos_demo.backends.agreement import LIMITS, Trace, check_questions, compare, trace
from cosmos_demo.backends.base import Unusable
from cosmos_demo.backends.onnx.kernels import has_wide_sums
from cosmos_demo.backends.onnx.plans import BITS, stored_bytes
from cosmos_demo.backends.onnx.reasoner import OnnxNetwork
from cosmos_demo.backends.store import Check, EngineFolder
from cosmos_demo.backends.torch.reference import reference_logits
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.graphs.cpu_operators import CpuOperators
from cosmos_demo.graphs.decoder import write_decoder
from cosmos_demo.graphs.vision import write_vision
from cosmos_demo.models.loaded import LoadRequest, release_memory
from cosmos_demo.models.mapped import page_releaser
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.weights import load_model, load_processor
from cosmos_demo.run import RunContext, part_of
from cosmos_demo.units import format_bytes

# A CPU is slow, so its check asks fewer questions than a GPU's, about less of each clip.
_CLIPS, _FRAMES, _SIDE, _TOKENS = 2, 2, 384, 48
_POLL_SECONDS = 0.25


class _Source(NamedTuple):
    model: Reasoner
    prompter: Prompter
    # Mapped from their files, so they take memory only while they are read.
    weights: Any


def convert_once(model: Reasoner, stored: EngineFolder, load: LoadRequest) -> None:
    """Raises `Unusable`, unless `stored` then holds graphs that are whole and have passed."""
    with unusable_on_failure("read"):
        if _is_ready(stored):
            return
    # A damaged checkpoint is the user's to mend, and no other backend would do better.
    prompter = Prompter(load_processor(model.name, load.folder), model.family)
    weights = load_model(model.name, load.folder, None, "cpu")
    lasting = replace(load, run=load.run.outlasting_reloads())
    with unusable_on_failure("converted"), _one_process_at_a_time(stored, lasting.run):
        if not _is_ready(stored):
            _convert(_Source(model, prompter, weights), stored, lasting)


@contextmanager
def unusable_on_failure(verb: str) -> Iterator[None]:
    """onnxruntime's errors share no base class. None is stored, since its cause may pass."""
    try:
        yield
    except (Stopped, Unusable):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise Unusable(f"It could not be {verb}: {cause}.", temporary=True) from error


def _is_ready(stored: EngineFolder) -> bool:
    if stored.state() != "passed":
        return False
    # Weights that suit one CPU's sums would overflow another's.
    return stored.manifest().reports.get("wide_sums") == has_wide_sums() and stored.is_intact()


@contextmanager
def _one_process_at_a_time(stored: EngineFolder, run: RunContext) -> Iterator[None]:
    lock = FileLock(stored.folder.with_name(f".{stored.folder.name}.lock"))
    while not _acquired(lock):
        run.check()
        run.progress("Waiting for another copy of the app to convert the model")
    try:
        yield
    finally:
        lock.release()


def _acquired(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(_POLL_SECONDS)
    return lock.is_locked


def _convert(source: _Source, stored: EngineFolder, load: LoadRequest) -> None:
    precision = load.plan.precision
    if load.make_room(load.plan.footprint.total) < load.plan.footprint.total:
        load.unload_all()
    stored.clear()
    with stored.staging() as work:
        needed, free = stored_bytes(source.model, precision), shutil.disk_usage(work).free
        if needed > free:
            sizes = f"{format_bytes(needed)} in {stored.folder.parent}, and {format_bytes(free)}"
            raise UserError(f"it needs {sizes} is free")
        check = _write_and_check(source, work, load)
        if check.passed:
            files = [*work.glob("*.onnx"), *work.glob("*.weights")]
            stored.install(files, {"wide_sums": has_wide_sums()}, check=check)
            return
    retry = f"To try again, delete engines/{stored.folder.name} in the app's home folder."
    stored.record_check(False, reason := f"{check.reason} {retry}")
    raise Unusable(reason)


def _write_and_check(source: _Source, work: Path, load: LoadRequest) -> Check:
    model, prompter, run, precision = source.model, source.prompter, load.run, load.plan.precision
    jobs, limit = check_questions(run, _FRAMES, _SIDE, _TOKENS, _CLIPS), LIMITS[precision]
    reference: Trace | None = None
    # The fast vision tower first. If that is too far off, the slower and more exact one.
    for vision_range in (127 if has_wide_sums() else 64, None) if BITS[precision] else (None,):
        _write_graphs(source, work, load, vision_range, decoder=reference is None)
        graphs = SimpleNamespace(prompter=prompter, network=OnnxNetwork(work, model, load))
        own = trace(graphs, jobs, reference, run.reporter("Checking the converted model"))
        del graphs
        release_memory()
        # It follows the graphs' tokens, and so reads its weights once a clip and not once a token.
        if reference is None:
            report = run.reporter("Comparing it with PyTorch")
            logits = reference_logits(model, load.folder, prompter, jobs, own.tokens, report)
            reference = replace(own, logits=logits)
            release_memory()
        if (found := compare(reference, own)).is_within(limit):
            return Check(passed=True, reason=f"Its graphs agreed with PyTorch ({found}).")
    reason = f"Its graphs disagreed with PyTorch: {found}; the limit is {limit}."
    return Check(passed=False, reason=reason)


def _write_graphs(
    source: _Source, work: Path, load: LoadRequest, vision_range: int | None, *, decoder: bool
) -> None:
    model, weights, shape = source.model, source.weights, source.model.shape
    operators = CpuOperators(BITS[load.plan.precision], vision_range, page_releaser())
    report = load.run.reporter(f"Converting {model.name} for this CPU, once")
    share = shape.vision_parameters / (shape.vision_parameters + shape.layer_parameters * decoder)
    tower = source.prompter.adapter.vision_tower(weights)
    write_vision(work / "vision.onnx", tower, operators, part_of(report, 0, share))
    if decoder:
        write_decoder(work / "decoder.onnx", weights, operators, part_of(report, share, 1))
