"""Apple's GPU, played by the CPU.

A tensor is on `mps` if its storage is marked so. It then obeys that device's rules: it does not mix
with the CPU's tensors, does not become a NumPy array, and is never FP64 or FP8.
"""

import threading
from collections import Counter
from contextlib import contextmanager
from unittest.mock import Mock

import pytest
import torch
from safetensors import safe_open
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_MPS = torch.device("mps", 0)
_REFUSED = (torch.float64, torch.complex128, torch.float8_e4m3fn, torch.float8_e5m2)
_MAY_MIX = ("copy_", "__set__", "__deepcopy__", "_has_compatible_shallow_copy_type")


def _is_marked(tensor):
    return getattr(tensor.untyped_storage(), "on_mps", False)


def _tensors(*values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


class ShadowMps(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        # How often each function ran on the device, and the most scores that attention held.
        self.calls = Counter()
        self.most_scores = 0
        # May change or raise over any result on the device: (function's name, result) -> result.
        self.defect = lambda name, result: result

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_mps", "is_cpu"):
            facts = {"device": _MPS, "is_mps": True, "is_cpu": False}
            tensor = arguments[0]
            return facts[function.__self__.__name__] if _is_marked(tensor) else function(tensor)
        if name in ("to", "cpu", "type_as"):
            return self._move(name, *arguments, **options)
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        inputs = _tensors(arguments, options)
        on_device = any(map(_is_marked, inputs))
        if on_device:
            self._check_call(name, arguments, options, inputs)
        if options.get("device") is not None:
            on_device = torch.device(options["device"]).type == "mps"
            options["device"] = "cpu" if on_device else options["device"]
            if on_device and options.get("generator"):
                raise RuntimeError("Expected a 'mps' device type for generator but found 'cpu'")
            if name in ("as_tensor", "asarray") and inputs:
                return self._move(
                    "to", inputs[0], _MPS if on_device else "cpu", options.get("dtype")
                )
        if on_device and options.get("antialias"):
            # Only the CPU lacks this in 16 bits.
            result = function(arguments[0].float(), *arguments[1:], **options).to(inputs[0].dtype)
        else:
            result = function(*arguments, **options)
        if not on_device or name == "copy_":
            return result
        self.calls[name] += 1
        return self.defect(name, self._mark(result))

    def _move(self, name, tensor, *arguments, copy=False, **options):
        if name == "cpu":
            arguments = ("cpu",)
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
        like = _tensors(arguments)
        was = _is_marked(tensor)
        will_be = _is_marked(like[0]) if like else device.type == "mps" if device else was
        if was and dtype in _REFUSED:
            raise TypeError(f"Cannot convert a MPS Tensor to {dtype}")
        moved = tensor.to(None if will_be else device, dtype, copy=copy or was != will_be)
        return self._mark(moved) if will_be else moved

    def _check_call(self, name, arguments, options, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert mps:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__"):
            # The CPU's tensors may index the device's, but not the other way round.
            inputs = inputs if not _is_marked(arguments[0]) else _tensors(arguments[2:])
        if name not in _MAY_MIX and any(each.ndim and not _is_marked(each) for each in inputs):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
        if name == "scaled_dot_product_attention":
            queries, keys = inputs[:2]
            if options.get("enable_gqa") or options.get("is_causal"):
                raise RuntimeError("Some versions of torch crash or compute this wrongly on mps")
            self.most_scores = max(self.most_scores, queries.shape[:3].numel() * keys.shape[2])

    def _mark(self, result):
        for tensor in _tensors(result):
            if tensor.dtype in _REFUSED:
                raise TypeError(f"The MPS backend does not have support for {tensor.dtype}.")
            tensor.untyped_storage().on_mps = True
        return result


@contextmanager
def shadow_mps():
    """On this thread, and on those that start meanwhile."""
    device, start = ShadowMps(), threading.Thread._bootstrap_inner

    def start_with_device(thread):
        with device:
            start(thread)

    with pytest.MonkeyPatch.context() as patch, device:
        patch.setattr(threading.Thread, "_bootstrap_inner", start_with_device)
        # safetensors reads straight into Metal's buffers, out of torch's sight.
        patch.setattr(
            "transformers.modeling_utils.safe_open", lambda file, **_: safe_open(file, "pt")
        )
        patch.setattr(torch, "Event", Mock())
        yield device
