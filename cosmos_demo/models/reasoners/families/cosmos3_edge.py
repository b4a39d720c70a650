"""Cosmos3-Edge: Qwen3-VL's inputs and positions, with a SigLIP vision tower."""

from typing import Any

from torch import Tensor

from cosmos_demo.models.reasoners.adapter import VisionTower, siglip_blocks
from cosmos_demo.models.reasoners.families.qwen3_vl import Qwen3Vl


class Cosmos3Edge(Qwen3Vl):
    def vision_tower(self, model: Any) -> VisionTower:
        tower = model.model.visual
        return VisionTower(
            tower.embeddings.patch_embedding,
            tower.config.num_attention_heads,
            tower.config.hidden_act,
            siglip_blocks(tower),
            self.merger(model.model.projector),
            tower.post_layernorm,
        )

    def grid_inputs(self, tower: Any, grid: Tensor) -> dict[str, Tensor]:
        embeddings, side = tower.embeddings, tower.embeddings.position_embedding_size
        # It gives the table's own precision, which an FP32 graph must not be rounded to.
        table = embeddings.position_embedding.weight.float().reshape(side, side, -1)
        merge = tower.spatial_merge_size
        return {"places": embeddings.resize_positional_embeddings(table, grid, merge)}


ADAPTER = Cosmos3Edge()
