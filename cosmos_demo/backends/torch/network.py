"""A reasoner in PyTorch: the stock transformers model, driven a step at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache
from transformers.modeling_layers import GradientCheckpointingLayer

from cosmos_demo.models.attention import attend_in_chunks, attend_on_cuda, use_attention
from cosmos_demo.models.reasoners.adapter import Adapter
from cosmos_demo.models.reasoners.sampling import check_finite
from cosmos_demo.models.reasoners.weights import end_tokens_of

_ATTENTION = {"cuda": attend_on_cuda, "mps": attend_in_chunks}


class TorchContext:
    """Its cache is its own, and grows with it."""

    def __init__(self, model: Any, adapter: Adapter, shift: int) -> None:
        self._model = model
        self._adapter = adapter
        # How far text positions lag behind token counts after this clip. transformers keeps it
        # on the model, where the next clip would overwrite it, so positions are passed instead.
        self._shift = shift
        self._cache = DynamicCache(config=model.config)
        self.tokens: list[int] = []

    def extend(self, tokens: Sequence[int]) -> Tensor:
        device, start = self._model.device, len(self.tokens) + self._shift
        inputs = {
            "input_ids": torch.tensor([list(tokens)], device=device),
            "position_ids": self._adapter.text_positions(start, len(tokens), device),
        }
        return self.read(tokens, inputs)[0]

    def read(self, tokens: Sequence[int], inputs: dict[str, Any], keep: int = 1) -> Tensor:
        """Append `tokens`, which `inputs` hold, and give the logits after the last `keep`."""
        cache = self._cache_for(len(tokens))
        try:
            # SmolVLM's config turns the cache off.
            output = self._model(**inputs, cache=cache, use_cache=True, logits_to_keep=keep)
        except BaseException:
            self.rewind(len(self.tokens))  # Only some layers may have taken the new tokens.
            raise
        self.tokens.extend(tokens)
        return output.logits[0]

    def rewind(self, length: int) -> None:
        for layer in self._layers():
            layer.crop(length - layer.get_seq_length())
        del self.tokens[length:]

    def release(self) -> None:
        """Its tensors go with it."""

    def held_bytes(self) -> int:
        return sum(layer.keys.nbytes + layer.values.nbytes for layer in self._layers())

    def _cache_for(self, count: int) -> Cache:
        return self._cache

    def _layers(self) -> list[Any]:
        return [layer for layer in self._cache.layers if layer.is_initialized]


class TorchNetwork:
    def __init__(self, model: Any, adapter: Adapter) -> None:
        self._model, self._adapter = model, adapter
        self.end_tokens = end_tokens_of(model)
        self._weight_bytes = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
        if attend := _ATTENTION.get(model.device.type):
            use_attention(model, attend)

    def encode(self, inputs: dict[str, Tensor], on_step: Callable[[float], None]) -> TorchContext:
        context, logits = self.read(inputs, on_step)
        check_finite(logits)
        return context

    def read(
        self, inputs: dict[str, Tensor], on_step: Callable[[float], None], keep: int = 1
    ) -> tuple[TorchContext, Tensor]:
        """As `encode`, with the logits after each of the last `keep` tokens."""
        model, adapter, tokens = self._model, self._adapter, inputs["input_ids"][0].tolist()
        positions, shift = adapter.positions(model, inputs)
        inputs = inputs | {"position_ids": positions}
        del inputs["mm_token_type_ids"]
        inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        context, patches = self._new_context(shift), adapter.patches_per_token(model.config)
        with _watching_layers(model, adapter.vision_passes(inputs), patches, on_step):
            return context, context.read(tokens, adapter.torch_inputs(model, inputs), keep)

    def held_bytes(self) -> int:
        return self._weight_bytes

    def _new_context(self, shift: int) -> TorchContext:
        return TorchContext(self._model, self._adapter, shift)


@contextmanager
def _watching_layers(
    model: Any, vision_passes: int, patches_a_token: int, on_step: Callable[[float], None]
) -> Iterator[None]:
    """Encoding a clip is one long call, so it reports and can be stopped between layers."""
    layers = [
        module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)
    ]
    text_layers = set(model.get_decoder().modules())

    costs: dict[torch.nn.Module, float] = {}
    total, done = 0, 0.0
    for layer in layers:
        matrices = (part for part in layer.modules() if hasattr(part, "in_features"))
        size = sum(part.in_features * part.out_features for part in matrices)
        cost, passes = (
            (size, 1) if layer in text_layers else (size * patches_a_token, vision_passes)
        )
        costs[layer] = cost / passes
        total += cost

    def before(layer: torch.nn.Module, arguments: Any) -> None:
        nonlocal done
        on_step(done / total)
        done += costs[layer]

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(before))
        yield
