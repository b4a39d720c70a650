"""What differs between reasoner architectures. Everything else is shared by all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from cosmos_demo.catalog.reasoners import Family

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Block:
    """One layer of a vision transformer."""

    attention_norm: nn.Module
    # One Linear for queries, keys and values together, or one for each.
    projections: Sequence[nn.Module]
    output: nn.Module
    mlp_norm: nn.Module
    mlp: nn.Module


@dataclass(frozen=True)
class Merger:
    """Joins neighbouring patches into one token: a Linear, or two with a GELU between."""

    linears: Sequence[Any]
    norm: nn.Module | None = None
    norm_after_joining: bool = False


@dataclass(frozen=True)
class VisionTower:
    """A model's vision modules by their roles, which is all that the ONNX export needs."""

    patch_embedding: Any
    heads: int
    activation: str
    blocks: Sequence[Block]
    merger: Merger
    final_norm: nn.Module | None = None
    rotary: bool = False
    # By block: features that are added to the first layers of the language model.
    deepstack: Mapping[int, Merger] = field(default_factory=dict)


class Adapter:
    """The defaults suit a model whose positions simply count its tokens."""

    # Rotary positions have one axis, or three for time, height and width.
    position_axes = 1
    # Whether videos and pictures can be mixed in one prompt. If not, their frames go as pictures.
    takes_several_videos = False

    def process(self, processor: Any, text: str, **arguments: Any) -> Any:
        """Run the processor on a prompt and its `images` and `videos`."""
        return processor(text=[text], **arguments)

    def media_options(self, processor: Any, family: Family, *, still: bool) -> dict[str, Any]:
        """Further arguments for the picture or the video processor."""
        return {}

    def positions(self, model: Any, inputs: Inputs) -> tuple[Tensor, int]:
        """Each token's position, and what to add to a later token's index to get its own."""
        return self.text_positions(0, inputs["input_ids"].shape[1]), 0

    def text_positions(self, start: int, count: int, device: Any = "cpu") -> Tensor:
        positions = torch.arange(start, start + count, device=device)[None]
        return positions if self.position_axes == 1 else positions.expand(3, 1, -1)

    def patches_per_token(self, config: Any) -> int:
        return 4

    def vision_passes(self, inputs: Inputs) -> int:
        """How often `torch_inputs` and the model together run the vision tower."""
        return 1

    def torch_inputs(self, model: Any, inputs: Inputs) -> Inputs:
        """The processor's output as the model's `forward` takes it."""
        return inputs

    # The rest is needed only by a family that exports to ONNX.

    def vision_tower(self, model: Any) -> VisionTower:
        raise NotImplementedError

    def views(self, inputs: Inputs) -> Iterable[Inputs]:
        """The inputs of each video or picture whose frames have a size of their own, in order."""
        return [inputs]

    def frames(self, model: Any, inputs: Inputs) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        """Each frame's patches, a token's next to each other, and the inputs that frames share.

        Those are `places`, the position embeddings, and for a rotary tower `cos` and `sin`.
        """
        raise NotImplementedError


def adapter_for(family: Family) -> Adapter:
    adapter: Adapter = import_module(family.adapter, f"{__package__}.families").ADAPTER
    return adapter


def siglip_blocks(tower: Any) -> list[Block]:
    return [
        Block(
            layer.layer_norm1,
            (layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj),
            layer.self_attn.out_proj,
            layer.layer_norm2,
            layer.mlp,
        )
        for layer in tower.encoder.layers
    ]
