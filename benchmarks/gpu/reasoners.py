"""A reasoner of Cosmos-Reason2-2B's shape, or a tiny one, with random weights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.gpu.bench import Bench
from cosmos_demo.catalog.reasoners import REASON2_2B, Reasoner
from cosmos_demo.media import Clip
from tests.support.full_size import full_size_config
from tests.support.tiny_reasoners import (
    byte_tokenizer,
    make_processor,
    tiny_config,
    vision_token_ids,
)

# Larger than the app's own budget, which then applies, as with the real checkpoint.
_PIXELS = {"shortest_edge": 64 * 64, "longest_edge": 2**25}


@dataclass(frozen=True)
class RandomReasoner:
    # Its `shape` is Reason2-2B's, even if the model is tiny.
    row: Reasoner
    # The stock transformers model, on the device. It has no end token, so it never stops early.
    model: Any
    processor: Any

    def save(self, folder: Path) -> Path:
        """For a loader that reads a checkpoint. At full size this writes 4.9 GB."""
        self.model.save_pretrained(folder)
        self.processor.save_pretrained(folder)
        return folder


def random_reasoner(bench: Bench) -> RandomReasoner:
    tokenizer = byte_tokenizer()
    if bench.tiny:
        config = tiny_config("qwen3_vl", tokenizer, spread=0.1)
    else:
        config = full_size_config(**vision_token_ids(tokenizer))
    torch.manual_seed(0)
    with torch.device(bench.device):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=bench.dtype)
    model.generation_config.eos_token_id = None
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    row = replace(REASON2_2B, id="random", name="Random weights", gated=False)
    return RandomReasoner(row, model.eval(), make_processor("qwen3_vl", tokenizer, _PIXELS))


def random_clip(bench: Bench) -> Clip:
    """At full size, eight seconds of noise, which come to about 3,500 tokens."""
    frames, height, width = (2, 64, 96) if bench.tiny else (32, 352, 640)
    noise = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (frames, height, width, 3), generator=noise, dtype=torch.uint8)
    return Clip(list(pixels.numpy()), [number / 4 for number in range(frames)], frames / 4)
