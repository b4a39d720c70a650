"""The `tensorrt` backend: a vision engine and a decoder engine, fed from the host."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cosmos_demo.backends.tensorrt.kv_buffer import KvBuffer
from cosmos_demo.backends.tensorrt.limits import check_within, profile_for
from cosmos_demo.backends.tensorrt.runtime import TensorRtEngine
from cosmos_demo.backends.torch.reasoner import end_tokens_of, rope_positions
from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.graphs.decoder import cache_row, deepstack_levels
from cosmos_demo.graphs.vision import grid_inputs
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.models.reasoners.weights import load_model


class TensorRtNetwork:
    def __init__(self, folder: Path, model: Reasoner, load: LoadRequest) -> None:
        assert load.hardware.tensorrt is not None
        self._vision = TensorRtEngine(load.hardware.tensorrt, folder / "vision.engine")
        self._decoder = TensorRtEngine(load.hardware.tensorrt, folder / "decoder.engine")
        # Only its embeddings and its positions are used. The rest is never read from disk.
        self._host = host = load_model(model.name, load.folder, None, "cpu")
        self._language = host.get_decoder()
        self._language.layers, host.lm_head = torch.nn.ModuleList(), None
        self.end_tokens = end_tokens_of(host)
        self._profile, self._levels = profile_for(model), deepstack_levels(host.config)
        dtype = getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
        self._place: dict[str, Any] = {"dtype": dtype, "device": load.hardware.device}
        self._held_bytes = load.plan.footprint.resident
        rows = torch.zeros(self._profile["past"][2], *cache_row(host.config), **self._place)
        self.buffer = KvBuffer(rows)

    def encode(
        self, inputs: dict[str, Tensor], on_step: Callable[[float], None]
    ) -> "TensorRtContext":
        config, ids = self._host.config, inputs["input_ids"][0]
        embeddings, deepstack = self.embed(ids.tolist())
        is_seen = (ids == config.image_token_id) | (ids == config.video_token_id)
        if is_seen.any():
            features = self._see(inputs, lambda done: on_step(done / 2))
            is_seen = is_seen.to(features.device)
            embeddings[is_seen], deepstack[is_seen] = features[:, -1], features[:, :-1]
        positions, shift = rope_positions(self._host, inputs)
        context, at_once = TensorRtContext(self, shift), self._profile["new"][2]
        try:
            for start in range(0, len(ids), at_once):
                on_step((1 + start / len(ids)) / 2)
                part = slice(start, start + at_once)
                tokens = ids[part].tolist()
                context.read(tokens, embeddings[part], deepstack[part], positions[..., part])
        except BaseException:
            context.release()
            raise
        return context

    def held_bytes(self) -> int:
        return self._held_bytes

    def embed(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Their embeddings, and the zeros that text has in place of deepstack features."""
        embeddings = self._language.embed_tokens(torch.tensor(tokens)).to(**self._place)
        return embeddings, embeddings.new_zeros(len(tokens), self._levels, embeddings.shape[1])

    def step(
        self,
        embeddings: Tensor,
        deepstack: Tensor,
        positions: Tensor,
        past: Tensor,
        new_rows: Tensor,
    ) -> Tensor:
        angles = self._language.rotary_emb(torch.empty(0), positions)
        cos, sin = (each[0].to(**self._place).contiguous() for each in angles)
        inputs = {"embeddings": embeddings, "cos": cos, "sin": sin, "past": past}
        if self._levels:
            inputs["deepstack"] = deepstack
        vocabulary = self._host.config.text_config.vocab_size
        logits = embeddings.new_empty(1, vocabulary, dtype=torch.float32)
        self._decoder.run(inputs, {"logits": logits, "new_rows": new_rows})
        return logits[0]

    def _see(self, inputs: dict[str, Tensor], on_step: Callable[[float], None]) -> Tensor:
        is_video = "pixel_values_videos" in inputs
        pixels = inputs["pixel_values_videos" if is_video else "pixel_values"]
        _, height, width = inputs["video_grid_thw" if is_video else "image_grid_thw"][0].tolist()
        check_within(self._profile, "patches", height * width, "patches in a frame")
        grid = grid_inputs(self._host, height, width, self._place["dtype"])
        grid = {name: each.to(self._place["device"]).contiguous() for name, each in grid.items()}
        frames, features = pixels.split(height * width), []
        hidden = self._host.config.text_config.hidden_size
        shape = (height * width // PATCHES_PER_TOKEN, self._levels + 1, hidden)
        for number, frame in enumerate(frames):
            on_step(number / len(frames))
            features.append(torch.empty(shape, **self._place))
            patches = frame.to(**self._place).contiguous()
            self._vision.run({"patches": patches, **grid}, {"features": features[-1]})
        return torch.cat(features)


class TensorRtContext:
    def __init__(self, network: TensorRtNetwork, shift: int) -> None:
        self._network, self._shift = network, shift
        self._span = network.buffer.open()
        self.tokens: list[int] = []

    def extend(self, tokens: Sequence[int]) -> Tensor:
        start = len(self.tokens) + self._shift
        positions = torch.arange(start, start + len(tokens)).expand(3, 1, -1)
        return self.read(tokens, *self._network.embed(tokens), positions)

    def read(
        self, tokens: Sequence[int], embeddings: Tensor, deepstack: Tensor, positions: Tensor
    ) -> Tensor:
        # The engine writes the new rows straight into the buffer.
        past, new_rows = self._network.buffer.past_and_next(self._span, len(tokens))
        logits = self._network.step(embeddings, deepstack, positions, past, new_rows)
        self.tokens.extend(tokens)
        self._span.length = len(self.tokens)
        return logits

    def rewind(self, length: int) -> None:
        del self.tokens[length:]
        self._span.length = len(self.tokens)

    def release(self) -> None:
        self._network.buffer.close(self._span)

    def held_bytes(self) -> int:
        return 0  # The buffer is the backend's.
