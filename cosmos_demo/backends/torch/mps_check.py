"""Compare Apple's GPU with the CPU, on the operations that the models need.

Metal ends the process on some faults, so `engines/apple.py` runs this as a program of its own:
`python -m cosmos_demo.backends.torch.mps_check bf16`. Its last line is the result.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from cosmos_demo.errors import is_out_of_memory
from cosmos_demo.models.attention import attend_in_chunks
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.fp8 import Fp8Linear
from cosmos_demo.quant.weight import pack

# As a share of the result's length. Rounding to BF16 costs about 0.005.
_MOST_ERROR = 0.03
Shape = tuple[int, ...]


def _vae_convolution(video: Tensor, weight: Tensor) -> Tensor:
    return functional.conv3d(functional.pad(video, (1, 1, 1, 1, 2, 0)), weight)


def _vae_upsampling(picture: Tensor, weight: Tensor) -> Tensor:
    larger = functional.interpolate(picture.float(), scale_factor=2.0, mode="nearest-exact")
    return functional.conv2d(larger.to(weight.dtype), weight, padding=1)


def _edge_positions(table: Tensor) -> Tensor:
    return functional.interpolate(table, (10, 22), mode="bilinear", antialias=True)


def _scheduler_step(values: Tensor) -> Tensor:
    values = values.float()
    return torch.linalg.solve(values[:2] + 8 * torch.eye(2, device=values.device), values[2])


def _fp8_layer(inputs: Tensor, weight: Tensor) -> Tensor:
    return Fp8Linear(weight.cpu(), None, inputs.dtype).to(inputs.device)(inputs)


def _nvfp4_layer(inputs: Tensor, weight: Tensor) -> Tensor:
    return PackedLinear(pack(weight.cpu()), dtype=inputs.dtype).to(inputs.device)(inputs)


_PROMPT, _PAST = (1, 2, 70, 128), (1, 2, 1100, 128)
# Each with the shapes of its arguments. Past 1,024 keys, torch attends with another kernel.
OPERATIONS: dict[str, tuple[Callable[..., Tensor], list[Shape]]] = {
    "a matrix product": (functional.linear, [(70, 512), (256, 512)]),
    "a product with one row": (functional.linear, [(1, 1, 512), (256, 512)]),
    "attention over a prompt": (
        partial(attend_in_chunks, causal=True),
        [(1, 4, 70, 128), _PROMPT, _PROMPT],
    ),
    "attention for a new token": (attend_in_chunks, [(1, 4, 1, 128), _PAST, _PAST]),
    "attention between patches": (attend_in_chunks, [(1, 2, 256, 72)] * 3),
    "resizing of positions": (_edge_positions, [(1, 8, 16, 16)]),
    "a 3D convolution": (_vae_convolution, [(1, 16, 3, 24, 24), (16, 16, 3, 3, 3)]),
    "upsampling": (_vae_upsampling, [(1, 16, 12, 12), (16, 16, 3, 3)]),
    "a transposed convolution": (
        partial(functional.conv_transpose1d, stride=4),
        [(1, 16, 50), (16, 8, 8)],
    ),
    "the scheduler's step": (_scheduler_step, [(3, 2)]),
    "an FP8 layer": (_fp8_layer, [(4, 256), (64, 256)]),
    "an NVFP4 layer": (_nvfp4_layer, [(4, 256), (64, 256)]),
}


def results_so_far(precision: str) -> Iterator[str]:
    """Each is the result if no other follows, so that a crash names its operation."""
    dtype, random = getattr(torch, TORCH_DTYPES[precision]), torch.Generator().manual_seed(0)
    for name, (operation, shapes) in OPERATIONS.items():
        arguments = [torch.randn(shape, generator=random).to(dtype) for shape in shapes]
        expected = operation(*(each.float() for each in arguments))
        yield f"failed: {name} crashed"
        try:
            found = operation(*(each.to("mps") for each in arguments)).cpu().float()
        except (RuntimeError, TypeError) as error:
            state = "unchecked" if is_out_of_memory(error) else "failed"
            cause = " ".join(str(error).split()).partition(". ")[0].rstrip(".")[:160]
            yield f"{state}: {name} did not run ({cause})"
            return
        # Written so that NaN fails too.
        if not (found - expected).norm() <= _MOST_ERROR * expected.norm():
            yield f"failed: {name} gave other numbers than the CPU"
            return
    yield f"passed: {len(OPERATIONS)} operations agreed with the CPU"


if __name__ == "__main__":
    for result in results_so_far(sys.argv[1]):
        print(result, flush=True)
