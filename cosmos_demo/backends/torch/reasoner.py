"""A reasoner in PyTorch: the stock transformers model, driven a step at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.modeling_layers import GradientCheckpointingLayer

from cosmos_demo.backends.torch.packing import load_packed
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.models.attention import use_chunked_attention
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.reasoners.adapter import Adapter, adapter_for
from cosmos_demo.models.reasoners.weights import end_tokens_of, load_model


class _UngroupedCache(DynamicCache):
    """Stores grouped keys and values, and gives attention a copy for each query head."""

    def __init__(self, config: Any) -> None:
        super().__init__(config=config)
        text = config.get_text_config()
        self._group = text.num_attention_heads // text.num_key_value_heads

    def update(self, *arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
        keys, values = super().update(*arguments, **options)
        return keys.repeat_interleave(self._group, 1), values.repeat_interleave(self._group, 1)


class TorchContext:
    def __init__(
        self, model: Any, adapter: Adapter, cache: DynamicCache, tokens: list[int], shift: int
    ) -> None:
        self._model = model
        self._adapter = adapter
        self._cache = cache
        # How far text positions lag behind token counts after this clip. transformers keeps it
        # on the model, where the next clip would overwrite it, so positions are passed instead.
        self._shift = shift
        self.tokens = tokens

    def extend(self, tokens: Sequence[int]) -> Tensor:
        device, start = self._model.device, len(self.tokens)
        positions = self._adapter.text_positions(start + self._shift, len(tokens), device)
        try:
            logits = _forward(
                self._model,
                self._cache,
                input_ids=torch.tensor([list(tokens)], device=device),
                position_ids=positions,
            )
        except BaseException:
            self.rewind(start)  # Only some layers may have taken the new tokens.
            raise
        self.tokens.extend(tokens)
        return logits[0]

    def rewind(self, length: int) -> None:
        for layer in self._layers():
            layer.crop(length - layer.get_seq_length())
        del self.tokens[length:]

    def release(self) -> None:
        """Its tensors are its own, and go with it."""

    def held_bytes(self) -> int:
        return sum(layer.keys.nbytes + layer.values.nbytes for layer in self._layers())

    def _layers(self) -> list[Any]:
        return self._cache.layers


class TorchNetwork:
    def __init__(self, model: Any, adapter: Adapter) -> None:
        self._model, self._adapter = model, adapter
        self.end_tokens = end_tokens_of(model)
        self._weight_bytes = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
        self._cache_type: type[DynamicCache] = DynamicCache
        if model.device.type == "mps":
            use_chunked_attention(model)
        elif model.dtype == torch.float16:
            # It is for GPUs before Ampere, where grouped heads make torch hold all pairs of tokens.
            self._cache_type = _UngroupedCache
            for module in model.get_decoder().modules():
                if hasattr(module, "num_key_value_groups"):
                    module.num_key_value_groups = 1

    def encode(self, inputs: dict[str, Tensor], on_step: Callable[[float], None]) -> TorchContext:
        return self.read(inputs, on_step)[0]

    def read(
        self, inputs: dict[str, Tensor], on_step: Callable[[float], None], keep: int = 1
    ) -> tuple[TorchContext, Tensor]:
        """As `encode`, with the logits after each of the last `keep` tokens."""
        model, adapter = self._model, self._adapter
        positions, shift = adapter.positions(model, inputs)
        inputs = inputs | {"position_ids": positions}
        del inputs["mm_token_type_ids"]
        inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        cache = self._cache_type(config=model.config)
        patches = adapter.patches_per_token(model.config)
        with _watching_layers(model, adapter.vision_passes(inputs), patches, on_step):
            logits = _forward(model, cache, keep, **adapter.torch_inputs(model, inputs))
        return TorchContext(model, adapter, cache, inputs["input_ids"][0].tolist(), shift), logits

    def held_bytes(self) -> int:
        return self._weight_bytes


def load_network(model: Reasoner, load: LoadRequest) -> TorchNetwork:
    if load.plan.packing:
        return TorchNetwork(load_packed(model.name, load), adapter_for(model.family))
    # Loading straight to a GPU starts CUDA, which ZeroGPU's emulation of it cannot intercept.
    first_on = "cpu" if load.hardware.zerogpu else load.hardware.device
    loaded = load_model(model.name, load.folder, load.plan.arithmetic, first_on)
    return TorchNetwork(loaded.to(load.hardware.device), adapter_for(model.family))


def _forward(model: Any, cache: DynamicCache, keep: int = 1, **inputs: Tensor) -> Tensor:
    # SmolVLM's config turns the cache off.
    return model(**inputs, cache=cache, use_cache=True, logits_to_keep=keep).logits[0]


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
