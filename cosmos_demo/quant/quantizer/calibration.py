"""Find AWQ scales with nvidia-modelopt, on any device."""

import copy
import io
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import torch

from cosmos_demo.events import Emit, Progress
from cosmos_demo.quant import kernel_for
from cosmos_demo.quant.layout import BLOCK
from cosmos_demo.quant.quantizer.sampler import Sampler
from cosmos_demo.quant.weight import pack

# The search quantizes every weight eleven times a pass, so it gets a sample of the passes.
_SEARCH_PASSES = 24
_PASSES_A_STEP = 2  # With the prompt, and without.

_BACKEND = "cosmos_demo_nvfp4"
_RECIPE = {
    "algorithm": "awq_lite",
    "quant_cfg": [
        {"quantizer_name": "*", "enable": False},
        {
            "quantizer_name": "layers.*.weight_quantizer",
            "cfg": {
                "num_bits": (2, 1),
                "block_sizes": {-1: BLOCK, "type": "dynamic", "scale_bits": (4, 3)},
                "backend": _BACKEND,
            },
        },
    ],
}


def smooth(transformer: Any, sampler: Sampler, prompts: Sequence[str], emit: Emit) -> None:
    """Divide the towers' weights in place by the input scales that lose the least in NVFP4."""
    passes: list[dict[str, Any]] = []
    # nvidia-modelopt asks for data twice: to measure the activations, then to try out scales.
    phases = [
        lambda: passes.extend(_observe(transformer, sampler, prompts, emit)),
        lambda: _replay(transformer, passes, emit),
    ]
    _run_awq(transformer, lambda: phases.pop(0)())


def input_scale_of(linear: Any) -> torch.Tensor:
    """The scale that `smooth` chose, or ones for the text head, which generation never calls."""
    scale = linear.input_quantizer.pre_quant_scale
    return linear.weight.new_ones(linear.in_features) if scale is None else scale


def _observe(
    transformer: Any, sampler: Sampler, prompts: Sequence[str], emit: Emit
) -> list[dict[str, Any]]:
    """Generate from every prompt, and return the arguments of a sample of the passes."""
    total = len(prompts) * sampler.steps * _PASSES_A_STEP
    chosen = set(random.Random(0).sample(range(total), min(total, _SEARCH_PASSES)))
    kept = []
    seen = 0

    def keep(_module: Any, _positional: Any, arguments: dict[str, Any]) -> None:
        nonlocal seen
        if seen in chosen:
            kept.append(copy.deepcopy(arguments))
        seen += 1

    with transformer.register_forward_pre_hook(keep, with_kwargs=True):
        for number, prompt in enumerate(prompts, 1):

            def report(detail: str = f"prompt {number} of {len(prompts)}") -> None:
                emit(Progress("Calibrating", seen / total, detail))

            sampler.denoise(transformer, prompt, number, report)
    return kept


def _replay(transformer: Any, passes: Sequence[dict[str, Any]], emit: Emit) -> None:
    for done, arguments in enumerate(passes):
        emit(Progress("Choosing scales", done / len(passes), f"pass {done + 1} of {len(passes)}"))
        transformer(**arguments)


def _run_awq(transformer: Any, feed: Callable[[], None]) -> None:
    stdout = sys.stdout

    def feed_aloud(_model: Any) -> None:
        with redirect_stdout(stdout):
            feed()

    # The library prints as it goes, and warns about plugins that are not used here.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("ignore", module="modelopt")
        from modelopt.torch import quantization
        from modelopt.torch.quantization.nn.modules import tensor_quantizer

        if not tensor_quantizer.is_registered_quant_backend(_BACKEND):
            tensor_quantizer.register_quant_backend(_BACKEND, _round_trip)
        quantization.quantize(transformer, copy.deepcopy(_RECIPE), feed_aloud)


def _round_trip(weight: torch.Tensor, _quantizer: Any) -> torch.Tensor:
    """Stands in for the library's own simulation of NVFP4, which runs on CUDA only."""
    return kernel_for(weight.device, weight.dtype).dequantize(pack(weight), weight.dtype)
