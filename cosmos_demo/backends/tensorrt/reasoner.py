"""A reasoner as a vision engine and a decoder engine."""

from pathlib import Path

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt.kv_buffer import KvBuffer
from cosmos_demo.backends.tensorrt.limits import check_within, profile_for
from cosmos_demo.backends.tensorrt.runtime import TensorRtEngine
from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.graphs.decoder import cache_row, deepstack_levels
from cosmos_demo.graphs.network import GraphContext, GraphNetwork
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.run import Report


class TensorRtNetwork(GraphNetwork):
    def __init__(self, folder: Path, model: Reasoner, load: LoadRequest) -> None:
        assert load.hardware.tensorrt is not None
        self._vision = TensorRtEngine(load.hardware.tensorrt, folder / "vision.engine")
        self.decoder = TensorRtEngine(load.hardware.tensorrt, folder / "decoder.engine")
        self._profile, dtype = (
            profile_for(model),
            getattr(torch, TORCH_DTYPES[load.plan.arithmetic]),
        )
        super().__init__(model, load.folder, dtype, load.hardware.device, self._profile["new"][2])
        self._held_bytes = load.plan.footprint.resident
        rows = torch.zeros(self._profile["past"][2], *cache_row(self.config), **self.place)
        self.buffer = KvBuffer(rows)

    def see(self, inputs: dict[str, Tensor], on_step: Report) -> Tensor:
        patches, hidden = len(inputs["patches"]), self.config.text_config.hidden_size
        check_within(self._profile, "patches", patches, "patches in a frame")
        on_step(0.0)
        shape = (patches // PATCHES_PER_TOKEN, deepstack_levels(self.config) + 1, hidden)
        features = torch.empty(shape, **self.place)
        self._vision.run(inputs, {"features": features})
        return features

    def new_context(self, shift: int) -> "TensorRtContext":
        return TensorRtContext(self, shift)

    def held_bytes(self) -> int:
        return self._held_bytes


class TensorRtContext(GraphContext):
    _network: TensorRtNetwork

    def __init__(self, network: TensorRtNetwork, shift: int) -> None:
        super().__init__(network, shift)
        self._span = network.buffer.open()

    def step(self, inputs: dict[str, Tensor], on_step: Report | None) -> Tensor:
        if on_step:
            on_step(0.0)
        network, new = self._network, inputs["embeddings"]
        # The engine writes the new rows straight into the buffer.
        past, new_rows = network.buffer.past_and_next(self._span, len(new))
        logits = new.new_empty(1, network.config.text_config.vocab_size, dtype=torch.float32)
        network.decoder.run(inputs | {"past": past}, {"logits": logits, "new_rows": new_rows})
        self._span.length += len(new)
        return logits[0]

    def rewind(self, length: int) -> None:
        super().rewind(length)
        self._span.length = len(self.tokens)

    def release(self) -> None:
        self._network.buffer.close(self._span)

    def held_bytes(self) -> int:
        return 0  # The buffer is the network's.
