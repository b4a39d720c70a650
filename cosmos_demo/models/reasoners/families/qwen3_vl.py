"""Qwen3-VL, which Cosmos-Reason2 and Cosmos3-Nano are built on."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import vision_utils

from cosmos_demo.catalog.reasoners import (
    MOST_PICTURE_TOKENS,
    PATCHES_PER_TOKEN,
    PIXELS_PER_TOKEN,
    Family,
)
from cosmos_demo.models.reasoners.adapter import Adapter, Block, Inputs, Merger, VisionTower

_FEWEST_PIXELS = 256 * PIXELS_PER_TOKEN
# By a token's value in `mm_token_type_ids`.
_MEDIA_INPUTS = {
    1: ("pixel_values", "image_grid_thw"),
    2: ("pixel_values_videos", "video_grid_thw"),
}


class Qwen3Vl(Adapter):
    position_axes = 3
    takes_several_videos = True

    def media_options(self, processor: Any, family: Family, *, still: bool) -> dict[str, Any]:
        """NVIDIA's range of pixels, unless the checkpoint was saved with a smaller one."""
        own = processor.size
        most = MOST_PICTURE_TOKENS * PIXELS_PER_TOKEN if still else family.total_pixels
        fewest = _FEWEST_PIXELS
        if own["longest_edge"] < most:
            fewest, most = own["shortest_edge"], own["longest_edge"]
        options: dict[str, Any] = {"size": {"shortest_edge": fewest, "longest_edge": most}}
        if not still and hasattr(processor, "cap_pixels_per_frame"):
            options["cap_pixels_per_frame"] = True
        return options

    def positions(self, model: Any, inputs: Inputs) -> tuple[Tensor, int]:
        grids = {name: grid for name, grid in inputs.items() if name.endswith("_grid_thw")}
        positions, shift = model.model.get_rope_index(
            inputs["input_ids"], mm_token_type_ids=inputs["mm_token_type_ids"], **grids
        )
        return positions, int(shift)

    def vision_tower(self, model: Any) -> VisionTower:
        tower = model.model.visual
        blocks = [Block(b.norm1, (b.attn.qkv,), b.attn.proj, b.norm2, b.mlp) for b in tower.blocks]
        mergers = map(self.merger, tower.deepstack_merger_list)
        return VisionTower(
            tower.patch_embed.proj,
            tower.config.num_heads,
            tower.config.hidden_act,
            blocks,
            self.merger(tower.merger),
            rotary=True,
            deepstack=dict(zip(tower.deepstack_visual_indexes, mergers, strict=True)),
        )

    def merger(self, module: Any) -> Merger:
        linears = (module.linear_fc1, module.linear_fc2)
        return Merger(linears, module.norm, module.use_postshuffle_norm)

    def views(self, inputs: Inputs) -> Iterator[Inputs]:
        waiting = {
            kind: zip(
                inputs[pixels].split(inputs[grids].prod(1).tolist()), inputs[grids], strict=True
            )
            for kind, (pixels, grids) in _MEDIA_INPUTS.items()
            if pixels in inputs
        }
        kinds = [kind for kind in inputs["mm_token_type_ids"][0].tolist() if kind]
        while kinds:
            patches, grid = next(waiting[kinds[0]])
            yield dict(zip(_MEDIA_INPUTS[kinds[0]], (patches, grid[None]), strict=True))
            del kinds[: len(patches) // PATCHES_PER_TOKEN]

    def frames(self, model: Any, inputs: Inputs) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        is_video = "pixel_values_videos" in inputs
        pixels = inputs["pixel_values_videos" if is_video else "pixel_values"]
        _, height, width = inputs["video_grid_thw" if is_video else "image_grid_thw"][0].tolist()
        grid = torch.tensor([[1, height, width]])
        return pixels.split(height * width), self.grid_inputs(model.model.visual, grid)

    def grid_inputs(self, tower: Any, grid: Tensor) -> dict[str, Tensor]:
        merge = tower.spatial_merge_size
        corners, shares = vision_utils.get_vision_interpolation_indices_and_weights(
            grid,
            num_grid_per_side=tower.num_grid_per_side,
            mode=tower.interpolation_mode,
            align_corners=tower.interpolation_align_corners,
            spatial_merge_size=merge,
        )
        places = (tower.pos_embed(corners) * shares[:, :, None]).sum(1)
        cos, sin = tower.rotary_emb(places, vision_utils.get_vision_position_ids(grid, merge))
        return {"places": places, "cos": cos, "sin": sin}


ADAPTER = Qwen3Vl()
