"""Run the text tower once a prompt, where diffusers runs it at every step."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from cosmos_demo.models.generators.memory import TEXT_CACHE_TOKENS
from cosmos_demo.models.generators.towers import (
    Rotation,
    run_generation_layer,
    run_text_layer,
    text_parts,
)
from cosmos_demo.models.offload import on_device

_MOST_PROMPTS = 8


class TokenRecorder(nn.Module):
    """Replaces the transformer's embedding table, and records which prompt is in use."""

    def __init__(self, row: Tensor) -> None:
        super().__init__()
        # diffusers reads the model's device and precision off its first parameter.
        self.row = nn.Parameter(row, requires_grad=False)
        self.tokens: tuple[int, ...] = ()

    def forward(self, token_ids: Tensor) -> Tensor:
        self.tokens = tuple(token_ids.tolist())
        return self.row.expand(len(token_ids), -1)


class TextCache:
    """Installs itself in `transformer`. Do that before SeaCache, which wraps the same method."""

    def __init__(self, transformer: Any, device: torch.device | str) -> None:
        self._layers = transformer.layers
        self._final_norm = transformer.norm_moe_gen
        self.embeddings = transformer.embed_tokens
        self._recorder = TokenRecorder(torch.zeros_like(self.embeddings.weight[0], device=device))
        self._prompts: OrderedDict[tuple[int, ...], Tensor] = OrderedDict()
        self.run_tower: Callable[[Tensor, Rotation, Tensor], Tensor] = self._run_tower
        # Called before each layer; for the text tower, with the fraction done. Either may raise.
        self.on_text_layer: Callable[[float], None] = lambda fraction: None
        self.on_generation_layer: Callable[[], None] = lambda: None
        transformer.embed_tokens = self._recorder
        transformer._run_decoder_stack = self._run_layers

    def clear(self) -> None:
        self._prompts.clear()

    def held_bytes(self) -> int:
        return sum(states.nbytes for states in self._prompts.copy().values())

    def _run_layers(
        self, text: Tensor, hidden: Tensor, rotary: tuple[Tensor, ...]
    ) -> tuple[Tensor, Tensor]:
        states = self._states_for(self._recorder.tokens, Rotation(*rotary[:2]))
        return text, self._final_norm(self.run_tower(hidden, Rotation(*rotary[2:]), states))

    def _run_tower(self, hidden: Tensor, rotation: Rotation, *prompts: Tensor) -> Tensor:
        for layer, *states in zip(self._layers, *prompts, strict=True):
            self.on_generation_layer()
            hidden = run_generation_layer(layer, hidden, rotation, *states)
        return hidden

    def _states_for(self, tokens: tuple[int, ...], rotation: Rotation) -> Tensor:
        prompts = self._prompts
        if tokens not in prompts:
            while prompts and (
                len(prompts) >= _MOST_PROMPTS
                or len(tokens) + sum(map(len, prompts)) > TEXT_CACHE_TOKENS
            ):
                prompts.popitem(last=False)
            prompts[tokens] = self._encode(tokens, rotation)
        prompts.move_to_end(tokens)
        return prompts[tokens]

    def _encode(self, tokens: tuple[int, ...], rotation: Rotation) -> Tensor:
        device, states = rotation.cos.device, []
        hidden = self.embeddings(torch.tensor(tokens, device=self.embeddings.weight.device))
        hidden = hidden.to(device)
        for number, layer in enumerate(self._layers):
            self.on_text_layer(number / len(self._layers))
            with on_device(text_parts(layer), device):
                last = number == len(self._layers) - 1
                hidden, state = run_text_layer(layer, hidden, rotation, last=last)
            states.append(state)
        return torch.stack(states)
