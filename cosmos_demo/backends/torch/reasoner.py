"""A reasoner in PyTorch: the stock transformers model, driven a step at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.modeling_outputs import BaseModelOutputWithPooling

from cosmos_demo.backends.torch.packing import load_packed
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.models.attention import use_chunked_attention
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.reasoners.weights import load_model

# Batch, frame, colour, row, column. The Cosmos processors give a flat list of patches instead.
_DIMENSIONS_OF_WHOLE_FRAMES = 5
_UNGROUPED = "sdpa_cosmos_demo"


def _attend_ungrouped(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *others: Any, **options: Any
) -> Any:
    """FP16 is for GPUs before Ampere, where grouped heads make torch hold every pair of tokens."""
    group = queries.shape[1] // keys.shape[1]
    keys, values = (each.repeat_interleave(group, dim=1) for each in (keys, values))
    ungrouped = SimpleNamespace(is_causal=module.is_causal)
    return sdpa_attention_forward(ungrouped, queries, keys, values, *others, **options)


class TorchContext:
    def __init__(
        self, model: Any, cache: DynamicCache, tokens: list[int], shift: int | None
    ) -> None:
        self._model = model
        self._cache = cache
        # How far text positions lag behind token counts after this clip. transformers keeps it
        # on the model, where the next clip would overwrite it, so positions are passed instead.
        self._shift = shift
        self.tokens = tokens

    def extend(self, tokens: Sequence[int]) -> Tensor:
        device, start = self._model.device, len(self.tokens)
        positions = torch.arange(start, start + len(tokens), device=device)[None]
        if self._shift is not None:
            positions = (positions + self._shift).expand(3, 1, -1)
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
        return logits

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
    def __init__(self, model: Any) -> None:
        self._model = model
        self.end_tokens = end_tokens_of(model)
        self._weight_bytes = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
        if model.device.type == "mps":
            use_chunked_attention(model)
        elif model.dtype == torch.float16:
            AttentionInterface.register(_UNGROUPED, _attend_ungrouped)
            AttentionMaskInterface.register(_UNGROUPED, sdpa_mask)
            model.set_attn_implementation(_UNGROUPED)

    def encode(self, inputs: dict[str, Tensor], on_step: Callable[[float], None]) -> TorchContext:
        model = self._model
        inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        shift = None
        if hasattr(model.model, "get_rope_index"):
            inputs["position_ids"], shift = rope_positions(model, inputs)
        del inputs["mm_token_type_ids"]
        cache = DynamicCache(config=model.config)
        pixels = inputs.get("pixel_values", torch.empty(0))
        separate_frames = pixels.shape[1] if pixels.ndim == _DIMENSIONS_OF_WHOLE_FRAMES else 0
        with _watching_layers(model, separate_frames or 1, on_step):
            if separate_frames:
                inputs = _encode_frame_by_frame(model, inputs)
            _forward(model, cache, **inputs)
        return TorchContext(model, cache, inputs["input_ids"][0].tolist(), shift)

    def held_bytes(self) -> int:
        return self._weight_bytes


def load_network(model: Reasoner, load: LoadRequest) -> TorchNetwork:
    if load.plan.packing:
        return TorchNetwork(load_packed(model.name, load))
    # Loading straight to a GPU starts CUDA, which ZeroGPU's emulation of it cannot intercept.
    first_on = "cpu" if load.hardware.zerogpu else load.hardware.device
    loaded = load_model(model.name, load.folder, load.plan.arithmetic, first_on)
    return TorchNetwork(loaded.to(load.hardware.device))


def end_tokens_of(model: Any) -> frozenset[int]:
    ends = model.generation_config.eos_token_id
    return frozenset([ends] if isinstance(ends, int) else ends or ())


def rope_positions(model: Any, inputs: dict[str, Tensor]) -> tuple[Tensor, int]:
    """Each token's three positions, and the shift of the text that follows them."""
    grids = {name: grid for name, grid in inputs.items() if name.endswith("_grid_thw")}
    positions, deltas = model.model.get_rope_index(
        inputs["input_ids"], mm_token_type_ids=inputs["mm_token_type_ids"], **grids
    )
    return positions, int(deltas)


def _encode_frame_by_frame(model: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """In one batch, every frame's activations would be in memory together."""
    frames = zip(
        inputs["pixel_values"].split(1, dim=1),
        inputs["pixel_attention_mask"].split(1, dim=1),
        strict=True,
    )
    features = [model.get_image_features(*frame).pooler_output[0] for frame in frames]
    encoded = BaseModelOutputWithPooling(pooler_output=torch.cat(features))
    return {"input_ids": inputs["input_ids"], "mm_encoder_outputs": {"image": encoded}}


def _forward(model: Any, cache: DynamicCache, **inputs: Tensor) -> Tensor:
    # SmolVLM's config turns the cache off.
    return model(**inputs, cache=cache, use_cache=True, logits_to_keep=1).logits[0, -1]


@contextmanager
def _watching_layers(
    model: Any, vision_passes: int, on_step: Callable[[float], None]
) -> Iterator[None]:
    """Encoding a clip is one long call, so it reports and can be stopped between layers."""
    layers = [
        module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)
    ]
    text_layers = set(model.get_decoder().modules())
    patches_a_token = getattr(model.config, "scale_factor", 2) ** 2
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
