"""Whether TensorRT can run a model on a machine, in which precisions, and if not, why."""

import shlex
import sys
from dataclasses import replace

from cosmos_demo.backends.tensorrt.limits import PIECE_TOKENS, profile_for
from cosmos_demo.backends.tensorrt.versions import OLDEST_GPU, has_features_of, requirement
from cosmos_demo.backends.torch.generator_plans import generator_plan, plan_in
from cosmos_demo.backends.torch.reasoner_plans import dense_plans, packed_plans
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.generators.memory import layer_bytes
from cosmos_demo.models.plan import (
    BYTES_PER_VALUE,
    RUNTIME_BYTES,
    Builds,
    BuildStatus,
    Footprint,
    Plan,
    need_sentence,
    precisions,
)
from cosmos_demo.models.reasoners.memory import estimate_footprint

NAME = "tensorrt"
FIRST_WITH_FP8, FIRST_WITH_FP4 = (8, 9), (10, 0)
_FIRST_TENSORRT_WITH_FP4 = (10, 8)
_HEAD_WIDTH = 128


def obstacle(model: Reasoner | Generator, hardware: Hardware) -> str:
    """What rules TensorRT out, whatever is installed or built. Empty if nothing does."""
    if isinstance(model, Reasoner) and model.packing:
        return f"Its export needs 16-bit weights, and these are in {model.packing.upper()}."
    if isinstance(model, Reasoner) and not model.family.exports_to_tensorrt:
        return f"Its architecture, {model.family.model_type}, has no TensorRT export."
    if isinstance(model, Generator) and model.packing != "nvfp4":
        return "Among generators, only one in NVFP4 has a TensorRT export."
    if hardware.gpu is None or hardware.apple:
        return "TensorRT needs an NVIDIA GPU."
    if hardware.zerogpu:
        return "ZeroGPU lends its GPU to torch alone."
    least = FIRST_WITH_FP4 if isinstance(model, Generator) else OLDEST_GPU
    if hardware.gpu.capability < least:
        needed, found = (".".join(map(str, each)) for each in (least, hardware.gpu.capability))
        return f"Its engine needs compute capability {needed}, and this GPU has {found}."
    return ""


def engine_precisions(model: Reasoner | Generator, hardware: Hardware) -> list[str]:
    """Best first."""
    if isinstance(model, Generator):
        return ["nvfp4"]
    has_fp8 = hardware.gpu is not None and hardware.gpu.capability >= FIRST_WITH_FP8
    return [*(["fp8"] if has_fp8 else []), *precisions(hardware)]


def default_precisions(model: Reasoner | Generator, hardware: Hardware) -> list[str]:
    wary = isinstance(model, Reasoner) and not model.family.fp8_by_default
    return [each for each in engine_precisions(model, hardware) if not (wary and each == "fp8")]


def install_command(hardware: Hardware) -> str:
    assert hardware.gpu is not None
    if hardware.jetson:
        return "sudo apt install python3-libnvinfer"
    wanted = requirement(hardware.gpu.capability, hardware.gpu.cuda)
    return f'{shlex.quote(sys.executable)} -m pip install "{wanted}"'


def peer_plan(model: Reasoner | Generator, hardware: Hardware) -> Plan:
    """The PyTorch that an engine is checked against, and whose placement it shares."""
    if isinstance(model, Reasoner):
        return (dense_plans(model, hardware) or packed_plans(model, hardware))[0]
    return generator_plan(model, hardware)


def as_if_built(precisions: list[str]) -> Builds:
    status = BuildStatus("unchecked", "Its engine is taken as built and checked.")
    return dict.fromkeys(precisions, status)


def _reasoner_footprint(model: Reasoner, arithmetic: str, packing: str = "") -> Footprint:
    """An engine keeps its working memory between requests."""
    footprint = estimate_footprint(model, arithmetic, packing)
    # The decoder holds a piece's scores over the whole past, before and after the softmax.
    scores = 2 * PIECE_TOKENS * model.family.context_tokens * model.shape.hidden // _HEAD_WIDTH
    held = footprint.working - RUNTIME_BYTES + scores * BYTES_PER_VALUE[arithmetic]
    return Footprint(footprint.weights, footprint.cache + held, RUNTIME_BYTES)


def _generator_footprint(model: Generator, hardware: Hardware, arithmetic: str) -> Footprint:
    """An engine never unpacks, and keeps the working memory of its largest request."""
    packed = plan_in(model, hardware, arithmetic, may_unpack=False).footprint
    shape, profile = model.shape, profile_for(model)
    held = layer_bytes(shape, profile["latents"][2], arithmetic)
    # Each pass makes a padded copy of the prompt's keys and values.
    text = profile["text"][2] * shape.layers * 2 * shape.kv_width * BYTES_PER_VALUE[arithmetic]
    return Footprint(packed.weights, packed.cache + held, packed.working + text)


def plans(model: Reasoner | Generator, hardware: Hardware, builds: Builds) -> list[Plan]:
    peer = peer_plan(model, hardware)
    if reason := obstacle(model, hardware):
        return [Plan(NAME, "", False, reason, peer.footprint)]
    found = []
    for precision in engine_precisions(model, hardware):
        packing = "" if precision == peer.arithmetic else precision
        if isinstance(model, Reasoner):
            footprint = _reasoner_footprint(model, peer.arithmetic, packing)
        else:
            footprint = _generator_footprint(model, hardware, peer.arithmetic)
        plan = Plan(
            NAME,
            peer.arithmetic,
            False,
            "",
            footprint,
            peer.offloaded,
            packing=packing,
            build_name=precision,
        )
        found.append(_with_reason(plan, model, hardware, builds, peer.runs))
    return found


def _with_reason(
    plan: Plan,
    model: Reasoner | Generator,
    hardware: Hardware,
    builds: Builds,
    peer_runs: bool,
) -> Plan:
    precision, runtime = plan.precision, hardware.tensorrt
    need = need_sentence(plan.footprint, precision, hardware)
    if plan.footprint.total > hardware.memory.free:
        return replace(plan, reason=need)
    status = builds.get(precision)
    if not peer_runs and not (status and status.state == "passed"):
        return replace(plan, reason="The PyTorch model that it is checked against does not fit.")
    if runtime is None:
        return replace(plan, reason="TensorRT is not installed.", remedy=install_command(hardware))
    if precision == "nvfp4" and not has_features_of(runtime, *_FIRST_TENSORRT_WITH_FP4):
        reason = f"{runtime} is older than 10.8, and has no FP4."
        return replace(plan, reason=reason, remedy=install_command(hardware))
    command = f"cosmos-demo build --model {shlex.quote(model.id)}"
    if status and status.state == "failed":
        return replace(plan, reason=status.reason, remedy=f"{command} --precision {precision}")
    if status and status.state != "stale":
        return replace(plan, runs=True, reason=f"{status.reason} {need}")
    usual = precision in default_precisions(model, hardware)
    if status is None and not usual:
        return replace(plan, reason="This model stays 16-bit unless an FP8 engine is built.")
    command += "" if usual else f" --precision {precision}"
    reason = status.reason if status else "No engine has been built yet."
    return replace(plan, reason=reason, remedy=command, buildable=True)
