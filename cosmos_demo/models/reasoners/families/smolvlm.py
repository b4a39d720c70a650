"""SmolVLM2, the stand-in. It encodes every frame at one fixed, square size."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from cosmos_demo.catalog.reasoners import Family
from cosmos_demo.models.reasoners.adapter import Adapter, Inputs, Merger, VisionTower, siglip_blocks

_FRAME_INPUTS = ("pixel_values", "pixel_attention_mask")


class SmolVlm(Adapter):
    def media_options(self, processor: Any, family: Family, *, still: bool) -> dict[str, Any]:
        # Tiling would make one picture cost as much as 17 frames.
        return {"do_image_splitting": False} if still else {}

    def patches_per_token(self, config: Any) -> int:
        return int(config.scale_factor**2)

    def vision_passes(self, inputs: Inputs) -> int:
        return int(inputs["pixel_values"].shape[1]) if "pixel_values" in inputs else 1

    def torch_inputs(self, model: Any, inputs: Inputs) -> Inputs:
        """Frame by frame: in one batch, every frame's activations would be in memory together."""
        if "pixel_values" not in inputs:
            return inputs
        rest = dict(inputs)
        pixels, masks = (rest.pop(name).split(1, 1) for name in _FRAME_INPUTS)
        frames = zip(pixels, masks, strict=True)
        features = [model.get_image_features(*frame).pooler_output[0] for frame in frames]
        encoded = BaseModelOutputWithPooling(pooler_output=torch.cat(features))
        return rest | {"mm_encoder_outputs": {"image": encoded}}

    def vision_tower(self, model: Any) -> VisionTower:
        tower = model.model.vision_model
        return VisionTower(
            tower.embeddings.patch_embedding,
            tower.config.num_attention_heads,
            tower.config.hidden_act,
            siglip_blocks(tower),
            Merger([model.model.connector.modality_projection.proj]),
            tower.post_layernorm,
        )

    def frames(self, model: Any, inputs: Inputs) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        embeddings, connector = model.model.vision_model.embeddings, model.model.connector
        # The model regroups patches after its tower. Attention ignores order, so it can come first.
        places = torch.arange(embeddings.num_patches).view(1, -1, 1)
        order = connector.pixel_shuffle(places, connector.scale_factor).flatten()
        side = embeddings.patch_size
        patches = torch.nn.functional.unfold(inputs["pixel_values"][0], side, stride=side)
        return patches.mT[:, order].unbind(), {"places": embeddings.position_embedding(order)}


ADAPTER = SmolVlm()
