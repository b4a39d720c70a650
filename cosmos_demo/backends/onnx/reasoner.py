"""A reasoner as two onnxruntime sessions, with a KV cache that the decoder updates in place."""

from pathlib import Path

import torch
from torch import Tensor

from cosmos_demo.backends.onnx.session import Session
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.graphs.decoder import cache_row, deepstack_levels
from cosmos_demo.graphs.network import GraphContext, GraphNetwork
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.run import Report

_TOKENS_AT_ONCE = 256
# The cache grows by this many tokens. Attention's scratch space is as long as the cache is.
CACHE_STEP = 512


class OnnxNetwork(GraphNetwork):
    def __init__(self, folder: Path, model: Reasoner, load: LoadRequest) -> None:
        super().__init__(model, load.folder, torch.float32, "cpu", _TOKENS_AT_ONCE)
        self.decoder = Session(folder / "decoder.onnx")
        load.run.check()
        self._vision = Session(folder / "vision.onnx")
        self._held_bytes = load.plan.footprint.weights

    def see(self, inputs: dict[str, Tensor], on_step: Report) -> Tensor:
        config, patches = self.config, len(inputs["patches"])
        tokens = patches // self.adapter.patches_per_token(config)
        features = torch.empty(tokens, deepstack_levels(config) + 1, config.text_config.hidden_size)
        binding = self._vision.binding()
        binding.bind(inputs, {"features": features})
        self._vision.run_watched(binding, patches, on_step)
        return features

    def new_context(self, shift: int) -> "OnnxContext":
        return OnnxContext(self, shift)

    def held_bytes(self) -> int:
        return self._held_bytes


class OnnxContext(GraphContext):
    _network: OnnxNetwork

    def __init__(self, network: OnnxNetwork, shift: int) -> None:
        super().__init__(network, shift)
        self._binding = network.decoder.binding()
        layers, _, heads, width = cache_row(network.config)
        names = (f"{part}_{layer}" for layer in range(layers) for part in ("keys", "values"))
        self.cache = {name: torch.empty(1, heads, 0, width) for name in names}
        self._capacity = 0

    def step(self, inputs: dict[str, Tensor], on_step: Report | None) -> Tensor:
        decoder, new = self._network.decoder, len(inputs["embeddings"])
        length = len(self.tokens) + new
        if length > self._capacity:
            self._resize(length)
        count = torch.tensor(length, dtype=torch.int32)
        logits = torch.empty(1, self._network.config.text_config.vocab_size)
        self._binding.bind(inputs | {"length": count, "last": count[None] - 1}, {"logits": logits})
        if on_step:
            decoder.run_watched(self._binding, new, on_step)
        else:
            decoder.run(self._binding)
        return logits[0]

    def rewind(self, length: int) -> None:
        super().rewind(length)
        if self._capacity > len(self.tokens) + 2 * CACHE_STEP:
            self._resize(len(self.tokens))

    def release(self) -> None:
        """Its tensors are its own, and go with it."""

    def held_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.cache.values())

    def _resize(self, length: int) -> None:
        """A tensor at a time, so that two whole caches are never in memory."""
        capacity, used = -(-length // CACHE_STEP) * CACHE_STEP, len(self.tokens)
        self._capacity = 0  # Until every tensor has the new size.
        for name, old in self.cache.items():
            new = self.cache[name] = old.new_zeros(1, old.shape[1], capacity, old.shape[3])
            new[:, :, :used] = old[:, :, :used]
            self._binding.bind({name: new}, {f"new_{name}": new})
        self._capacity = capacity
