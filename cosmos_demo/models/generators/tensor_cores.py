"""Run one generation's tower on FP8 or FP4 tensor cores, and say how close that came."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.models.generators.towers import generation_parts
from cosmos_demo.quant.kernels.choose import failure_summary
from cosmos_demo.quant.tensor_cores import TensorCoreLinear
from cosmos_demo.run import RunContext

_WITHOUT = "Generate without them."


def check_tensor_cores(precision: str, device: torch.device, dtype: torch.dtype) -> None:
    """Try a small layer, so that a GPU or a torch that cannot do it costs no generation."""
    weight, inputs = torch.randn(2, 256, 256, generator=torch.Generator().manual_seed(0))
    original = nn.Linear(256, 256, bias=False, device="meta")
    original.weight = nn.Parameter(weight.to(device, dtype), requires_grad=False)
    try:
        linear = TensorCoreLinear(original, precision)
        linear(inputs.to(device, dtype))
        failure = "" if linear.passed else f"a product was off by {linear.error:.0%}"
    except Exception as error:  # cuBLAS, torch and Triton each raise their own kinds.
        if is_out_of_memory(error):
            raise
        failure = failure_summary(error)
    if failure:
        raise UserError(f"{precision.upper()} tensor cores do not work here ({failure}).", _WITHOUT)


@contextmanager
def on_tensor_cores(layers: nn.ModuleList, precision: str, run: RunContext) -> Iterator[None]:
    """The narrow copies of the weights last only as long as the block."""
    name, linears = precision.upper(), []
    report = run.reporter(f"Converting to {name}")
    with ExitStack() as restore:
        for number, layer in enumerate(layers):
            report(number / len(layers))
            tower = set(nn.ModuleList(generation_parts(layer)).modules())
            for path, original in list(layer.named_modules()):
                if original in tower and TensorCoreLinear.takes(original):
                    linears.append(TensorCoreLinear(original, precision))
                    restore.callback(layer.set_submodule, path, original)
                    layer.set_submodule(path, linears[-1])
        yield
    errors = [linear.error or 0.0 for linear in linears if linear.passed]
    if not errors:
        raise UserError(
            f"On {name} tensor cores, no layer came close to the weight-only result.", _WITHOUT
        )
    run.note(
        f"{name} tensor cores computed {len(errors)} of {len(linears)} layers. At the first step, "
        f"each was within {max(errors):.1%} of the weight-only result."
    )
