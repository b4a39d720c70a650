"""Give a model's slowest small modules an equal form that is one kernel."""

from functools import partial
from typing import Any

from torch import Tensor, nn


def fuse_patch_embedding(model: Any) -> None:
    """A Conv3d over one whole patch is a Linear, and some cuDNN versions are very slow at it.

    transformers' `fusion_config` does this only for a model that it reads from a checkpoint.
    """
    for module in model.modules():
        if isinstance(module, nn.Conv3d) and module.groups == 1 and module.padding == (0, 0, 0):
            module.forward = partial(_embed_patches, module)  # type: ignore[method-assign]


def _embed_patches(convolution: nn.Conv3d, patches: Tensor) -> Tensor:
    if patches.shape[2:] != convolution.kernel_size:
        return nn.Conv3d.forward(convolution, patches)
    weight = convolution.weight.flatten(1)
    return nn.functional.linear(patches.flatten(1), weight, convolution.bias)[..., None, None, None]


def fuse_norms(model: Any) -> None:
    """transformers' RMSNorm is eight kernels, which come to more than half of a token's."""
    decoder = model.get_decoder()
    for name, norm in list(decoder.named_modules()):
        if type(norm).__name__.endswith("RMSNorm") and hasattr(norm, "variance_epsilon"):
            fused = nn.RMSNorm(norm.weight.shape, norm.variance_epsilon, device="meta")
            fused.weight = norm.weight
            decoder.set_submodule(name, fused)
