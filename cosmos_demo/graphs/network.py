"""A reasoner run as its two graphs. The runtime that executes them is left to a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.graphs.decoder import deepstack_levels
from cosmos_demo.models.reasoners.adapter import adapter_for
from cosmos_demo.models.reasoners.weights import end_tokens_of, load_model
from cosmos_demo.run import Report, part_of


class GraphNetwork(ABC):
    """It looks up embeddings and works out positions, which the graphs take as inputs."""

    def __init__(
        self, model: Reasoner, source: Path, dtype: torch.dtype, device: str, tokens_at_once: int
    ) -> None:
        # Its weights stay mapped from their files, and only the rows that are used are read.
        self._host = host = load_model(model.name, source, None, "cpu")
        self._language = host.get_decoder()
        self._language.layers, host.lm_head = torch.nn.ModuleList(), None
        self.adapter, self.config = adapter_for(model.family), host.config
        self.end_tokens = end_tokens_of(host)
        self.place: dict[str, Any] = {"dtype": dtype, "device": device}
        self._levels, self.tokens_at_once = deepstack_levels(host.config), tokens_at_once
        # The vision tower's share of the work on a clip, for the progress bar.
        vision = self.adapter.patches_per_token(host.config) * model.shape.vision_parameters
        self._vision_share = vision / (vision + model.shape.layer_parameters)

    @abstractmethod
    def see(self, inputs: dict[str, Tensor], on_step: Report) -> Tensor:
        """Run the vision graph on one frame. `on_step` may be called meanwhile, to hear Stop."""

    @abstractmethod
    def new_context(self, shift: int) -> "GraphContext": ...

    def encode(self, inputs: dict[str, Tensor], on_step: Report) -> "GraphContext":
        ids, share = inputs["input_ids"][0], self._vision_share
        embeddings, deepstack = self.embed(ids.tolist())
        is_seen = ids == self.config.image_token_id
        is_seen |= ids == getattr(self.config, "video_token_id", -1)
        if is_seen.any():
            features = self._features(inputs, part_of(on_step, 0, share))
            is_seen = is_seen.to(features.device)
            embeddings[is_seen], deepstack[is_seen] = features[:, -1], features[:, :-1]
        positions, shift = self.adapter.positions(self._host, inputs)
        context, reading = self.new_context(shift), part_of(on_step, share, 1)
        try:
            for start in range(0, len(ids), self.tokens_at_once):
                part = slice(start, start + self.tokens_at_once)
                tokens = ids[part].tolist()
                context.read(
                    tokens,
                    self.decoder_inputs(embeddings[part], deepstack[part], positions[..., part]),
                    part_of(reading, start / len(ids), (start + len(tokens)) / len(ids)),
                )
        except BaseException:
            context.release()
            raise
        return context

    def embed(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Their embeddings, and the zeros that text has in place of deepstack features."""
        embeddings = self._language.embed_tokens(torch.tensor(tokens)).to(**self.place)
        return embeddings, embeddings.new_zeros(len(tokens), self._levels, embeddings.shape[1])

    def decoder_inputs(
        self, embeddings: Tensor, deepstack: Tensor, positions: Tensor
    ) -> dict[str, Tensor]:
        angles = self._language.rotary_emb(torch.empty(0), positions)
        cos, sin = (each[0].to(**self.place).contiguous() for each in angles)
        inputs = {"embeddings": embeddings, "cos": cos, "sin": sin}
        return inputs | {"deepstack": deepstack} if self._levels else inputs

    def _features(self, inputs: dict[str, Tensor], on_step: Report) -> Tensor:
        frames: list[tuple[Tensor, dict[str, Tensor]]] = []
        for view in self.adapter.views(inputs):
            patches, shared = self.adapter.frames(self._host, view)
            shared["places"] = shared["places"].to(self.place["dtype"])
            device = self.place["device"]
            shared = {name: each.to(device).contiguous() for name, each in shared.items()}
            frames += [(frame, shared) for frame in patches]
        return torch.cat(
            [
                self.see(
                    {"patches": frame.to(**self.place).contiguous(), **shared},
                    part_of(on_step, number / len(frames), (number + 1) / len(frames)),
                )
                for number, (frame, shared) in enumerate(frames)
            ]
        )


class GraphContext(ABC):
    """A run of tokens. A subclass holds their keys and values."""

    def __init__(self, network: GraphNetwork, shift: int) -> None:
        self._network, self._shift = network, shift
        self.tokens: list[int] = []

    @abstractmethod
    def step(self, inputs: dict[str, Tensor], on_step: Report | None) -> Tensor:
        """Run the decoder on the tokens that follow `self.tokens`, and give the last logits."""

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def held_bytes(self) -> int: ...

    def extend(self, tokens: Sequence[int]) -> Tensor:
        network = self._network
        for start in range(0, len(tokens), network.tokens_at_once):
            piece = tokens[start : start + network.tokens_at_once]
            positions = network.adapter.text_positions(len(self.tokens) + self._shift, len(piece))
            logits = self.read(
                piece, network.decoder_inputs(*network.embed(piece), positions), None
            )
        return logits

    def read(
        self, tokens: Sequence[int], inputs: dict[str, Tensor], on_step: Report | None
    ) -> Tensor:
        logits = self.step(inputs, on_step)
        self.tokens.extend(tokens)
        return logits

    def rewind(self, length: int) -> None:
        del self.tokens[length:]
