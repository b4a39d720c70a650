"""A GPU, played by the CPU: `with shadow_device("cuda") as device`, or "mps".

A tensor is on the device if its storage is marked so. It then obeys that device's rules: it does
not mix with the CPU's tensors and does not become a NumPy array, and on `mps` it is never FP64 or
FP8. `device.counts` says what the host asked of the device.
"""

import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from safetensors import safe_open
from torch.overrides import TorchFunctionMode, handle_torch_function

from tests.support.shadow_cuda import cuda_runtime, tensors_in

_NOT_ON_MPS = (torch.float64, torch.complex128, torch.float8_e4m3fn, torch.float8_e5m2)
_MAY_MIX = {"__set__", "__deepcopy__", "_has_compatible_shallow_copy_type"}
_INDEXING = {"__getitem__", "__setitem__"}
# The host waits for the device in these: for a value, or for the size of a result.
_READ_BACKS = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__"),
    *("equal", "allclose", "nonzero", "argwhere", "masked_select", "unique", "bincount"),
}
_IN_PLACE_OPERATORS = {
    f"__i{name}__"
    for name in ("add", "sub", "mul", "truediv", "and", "or", "xor", "lshift", "rshift")
}


def is_on_device(tensor):
    return getattr(tensor.untyped_storage(), "on_shadow_device", False)


class ShadowDevice(TorchFunctionMode):
    def __init__(self, kind, capability=(8, 9)):
        super().__init__()
        self.kind, self.capability = kind, capability
        # Of "operations", "uploads", "read_backs", "graphs", "replays", and operations "captured".
        # An operation is a call that computes or copies: a view is none, and a replay is one.
        self.counts = Counter()
        # How often each function ran on the device, and the most scores that attention held.
        self.calls = Counter()
        self.most_scores = 0
        # Calls with fewer heads of keys than of queries, which few of CUDA's kernels take.
        self.grouped_attentions = 0
        # May change or raise over any result on the device: (function's name, result) -> result.
        self.defect = lambda name, result: result
        # The CUDA graph that is being captured.
        self.capturing = None
        self._facts = {"device": torch.device(kind, 0), f"is_{kind}": True, "is_cpu": False}

    def launch(self, kernel, *arguments, **options):
        """Run a kernel that is not torch's as one operation. It sees tensors as the CPU's."""

        def launch(*arguments, **options):
            return kernel(*arguments, **options)

        launch.__name__ = "launch_"  # In place, since it may write to any argument.
        tensors = tensors_in(arguments, options)
        return handle_torch_function(launch, tensors, *arguments, **options)

    def wait(self, what):
        """The host waits for the device, which no graph can record."""
        if self.capturing is not None:
            raise RuntimeError(f"operation not permitted when stream is capturing: {what}")

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            fact = function.__self__.__name__
            told = fact in self._facts and is_on_device(arguments[0])
            return self._facts[fact] if told else function(*arguments)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *arguments, **options)
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        if name == "pin_memory":
            return arguments[0].clone()
        options.pop("pin_memory", None)
        inputs = tensors_in(arguments, options)
        on_device = any(map(is_on_device, inputs))
        if options.get("device") is not None:
            if name in ("as_tensor", "asarray") and torch.is_tensor(arguments[0]):
                return self._move("to", arguments[0], options["device"], options.get("dtype"))
            on_device = torch.device(options["device"]).type == self.kind
            options["device"] = "cpu" if on_device else options["device"]
        elif on_device:
            self._check_call(name, arguments, options, inputs)
        if not on_device:
            return function(*arguments, **options)
        if options.get("generator"):
            raise RuntimeError(f"Expected a '{self.kind}' device type for generator")
        if name in ("tensor", "as_tensor", "asarray", "new_tensor"):
            self._transfer("uploads", name)
        return self._run(name, _on_cpu(function, options), arguments, options, inputs)

    def _run(self, name, function, arguments, options, inputs):
        in_place = name == "__setitem__" or name in _IN_PLACE_OPERATORS or "out" in options
        in_place |= name.endswith("_") and not name.endswith("__")
        if in_place and self.capturing is not None:
            # Capturing runs nothing.
            self.capturing.record(function, arguments, options, [])
            return options.get("out", arguments[0] if arguments else None)
        result = function(*arguments, **options)
        known = {id(each.untyped_storage()) for each in inputs}
        made = [each for each in tensors_in(result) if id(each.untyped_storage()) not in known]
        for tensor in tensors_in(result):
            self._check_dtype(tensor.dtype)
        for tensor in made:
            tensor.untyped_storage().on_shadow_device = True
        if self.capturing is not None:
            if made:
                self.capturing.record(function, arguments, options, result)
        elif in_place or (made and "empty" not in name):
            self.counts["operations"] += 1
        self.calls[name] += 1
        return self.defect(name, result)

    def _move(self, name, tensor, *arguments, copy=False, **options):
        if name in ("cpu", "cuda"):
            arguments, options = (name,), {}
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
        like, was = tensors_in(arguments), is_on_device(tensor)
        will_be = is_on_device(like[0]) if like else device.type == self.kind if device else was
        if was or will_be:
            self._check_dtype(dtype or tensor.dtype)
        if was != will_be:
            self._transfer("uploads" if will_be else "read_backs", name)
        if not will_be:
            return tensor.to(device, dtype, copy=copy or was)
        convert = partial(torch.Tensor.to, device=None, dtype=dtype, copy=copy or not was)
        return self._run("to", convert, (tensor,), {}, [tensor])

    def _transfer(self, direction, name):
        self.wait(name)
        self.counts[direction] += 1

    def _check_call(self, name, arguments, options, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError(f"can't convert {self.kind}:0 device type tensor to numpy")
        if name in _READ_BACKS or (name == "where" and len(arguments) == 1):
            self._transfer("read_backs", name)
        if name == "copy_":
            if not all(map(is_on_device, inputs)):
                self._transfer("uploads" if is_on_device(inputs[0]) else "read_backs", name)
            return
        if name in _INDEXING and is_on_device(arguments[0]):
            # The CPU's tensors may index the device's, but not the other way round.
            self._check_index(name, arguments[1])
            inputs = tensors_in(arguments[2:])
            if name == "__setitem__" and not tensors_in(arguments[1]):
                # It is a `copy_`, but a number is filled into any part with dimensions.
                part = arguments[0][arguments[1]]
                if not (is_on_device(inputs[0]) if inputs else part.ndim):
                    self._transfer("uploads", name)
                return
        if name not in _MAY_MIX and any(each.ndim and not is_on_device(each) for each in inputs):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
        if name == "scaled_dot_product_attention":
            queries, keys = inputs[:2]
            if self.kind == "mps" and (options.get("enable_gqa") or options.get("is_causal")):
                raise RuntimeError("Some versions of torch crash or compute this wrongly on mps")
            self.grouped_attentions += queries.shape[1] != keys.shape[1]
            self.most_scores = max(self.most_scores, queries.shape[:3].numel() * keys.shape[2])

    def _check_index(self, name, index):
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, list) or (torch.is_tensor(part) and not is_on_device(part)):
                self._transfer("uploads", name)
            elif torch.is_tensor(part) and (part.dtype == torch.bool or not part.ndim):
                self._transfer("read_backs", name)

    def _check_dtype(self, dtype):
        if self.kind == "mps" and dtype in _NOT_ON_MPS:
            raise TypeError(f"The MPS backend does not have support for {dtype}.")


def _on_cpu(function, options):
    """`function`, or the same in FP32 where only the CPU lacks it in 16 bits."""
    if options.get("antialias"):
        return lambda first, *rest, **more: function(first.float(), *rest, **more).to(first.dtype)
    if function is torch.mm and "out_dtype" in options:
        return lambda first, second, out_dtype: first.to(out_dtype) @ second.to(out_dtype)
    return function


@contextmanager
def shadow_device(kind="cuda", capability=(8, 9)):
    """On this thread, and on those that start meanwhile."""
    device, start = ShadowDevice(kind, capability), threading.Thread._bootstrap_inner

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
        for name, played in cuda_runtime(device).items() if kind == "cuda" else ():
            patch.setattr(torch.cuda, name, played)
        yield device
