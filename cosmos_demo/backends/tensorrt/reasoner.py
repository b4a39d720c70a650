"""A reasoner as a vision engine and a decoder engine."""

from pathlib import Path

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt import limits
from cosmos_demo.backends.tensorrt.engine import TensorRtEngine
from cosmos_demo.backends.tensorrt.kv_buffer import KvBuffer, Span
from cosmos_demo.backends.tensorrt.padding import padded, padding_mask
from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.graphs.decoder import cache_row, deepstack_levels
from cosmos_demo.graphs.network import GraphContext, GraphNetwork
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.run import Report


class TensorRtNetwork(GraphNetwork):
    def __init__(self, folder: Path, model: Reasoner, load: LoadRequest) -> None:
        runtime = load.hardware.tensorrt
        assert runtime is not None
        self._vision = TensorRtEngine(runtime, folder / "vision.engine")
        self._decoder = TensorRtEngine(runtime, folder / "decoder.engine", cuda_graphs=True)
        dtype = getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
        super().__init__(model, load.folder, dtype, load.hardware.device, limits.PIECE_TOKENS)
        self._profile, self._held_bytes = limits.profile_for(model), load.plan.footprint.resident
        row, piece = cache_row(self.config), limits.PIECE_TOKENS
        self.buffer = KvBuffer(self._profile["pages"][2], limits.PAGE_TOKENS, row, **self.place)
        # A CUDA graph holds addresses, so every step passes through the same tensors.
        blank = self.decoder_inputs(*self.embed([0] * piece), self.adapter.text_positions(0, piece))
        self._inputs = {name: torch.zeros_like(tensor) for name, tensor in blank.items()}
        self._new_rows = torch.empty(piece, *row, **self.place)
        self._limits = self._new_rows.new_zeros(3, dtype=torch.int32)
        vocabulary = self.config.text_config.vocab_size
        self._logits = self._new_rows.new_empty(1, vocabulary, dtype=torch.float32)
        self._bound: tuple[int, range] | None = None

    def see(self, inputs: dict[str, Tensor], on_step: Report) -> Tensor:
        patches, hidden = len(inputs["patches"]), self.config.text_config.hidden_size
        limits.check_within(self._profile, "patches", patches, "patches in a frame")
        on_step(0.0)
        inputs = {name: padded(tensor) for name, tensor in inputs.items()}
        inputs["mask"] = padding_mask(patches, inputs["patches"])
        tokens = len(inputs["mask"]) // PATCHES_PER_TOKEN
        features = torch.empty(tokens, deepstack_levels(self.config) + 1, hidden, **self.place)
        self._vision.bind(inputs, {"features": features})
        self._vision.run()
        return features[: patches // PATCHES_PER_TOKEN]

    def decode(self, span: Span, inputs: dict[str, Tensor]) -> Tensor:
        """Add a piece of tokens to `span`, and give the last one's logits."""
        count, pages = len(inputs["embeddings"]), self.buffer.pages_of(span)
        size = 1 if count == 1 else len(self._new_rows)
        if self._bound != (size, pages):
            self._bind(size, pages)
        for name, tensor in inputs.items():
            self._inputs[name][:count].copy_(tensor)
            if count < size:
                self._inputs[name][count:].zero_()
        start = span.start - pages.start * self.buffer.page_tokens
        self._limits.copy_(torch.tensor([start, start + span.length, count - 1], dtype=torch.int32))
        self._decoder.run()
        self.buffer.append(span, self._new_rows[:count])
        return self._logits[0].clone()

    def new_context(self, shift: int) -> "TensorRtContext":
        return TensorRtContext(self, shift)

    def held_bytes(self) -> int:
        return self._held_bytes

    def _bind(self, size: int, pages: range) -> None:
        self._bound = None
        inputs = {name: tensor[:size] for name, tensor in self._inputs.items()}
        inputs |= {"limits": self._limits, **self.buffer.engine_inputs(pages)}
        self._decoder.bind(inputs, {"logits": self._logits, "new_rows": self._new_rows[:size]})
        self._bound = (size, pages)


class TensorRtContext(GraphContext):
    _network: TensorRtNetwork

    def __init__(self, network: TensorRtNetwork, shift: int) -> None:
        super().__init__(network, shift)
        self._span = network.buffer.open()

    def step(self, inputs: dict[str, Tensor], on_step: Report | None) -> Tensor:
        if on_step:
            on_step(0.0)
        return self._network.decode(self._span, inputs)

    def rewind(self, length: int) -> None:
        super().rewind(length)
        self._span.length = len(self.tokens)

    def release(self) -> None:
        self._network.buffer.close(self._span)

    def held_bytes(self) -> int:
        return 0  # The buffer is the network's.
