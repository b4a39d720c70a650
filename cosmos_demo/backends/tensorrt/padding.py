"""Pad an engine's inputs to their bucket."""

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt.limits import bucket


def padded(tensor: Tensor, axis: int = 0) -> Tensor:
    """A contiguous copy, with zeros at the end of `axis`."""
    shape = list(tensor.shape)
    shape[axis] = bucket(shape[axis])
    whole = tensor.new_zeros(shape)
    whole.narrow(axis, 0, tensor.shape[axis]).copy_(tensor)
    return whole


def padding_mask(length: int, like: Tensor) -> Tensor:
    """What to add to attention's scores, so that the padding after `length` gets no weight."""
    mask = like.new_zeros(bucket(length))
    mask[length:].fill_(-torch.inf)
    return mask
