"""InternVL3. It sees a video as numbered pictures, so each frame's time is written beside it."""

import re
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from cosmos_demo.models.reasoners.adapter import Adapter, Inputs


class InternVl3(Adapter):
    def process(self, processor: Any, text: str, **arguments: Any) -> Any:
        stills = iter(arguments.pop("images", [[]])[0])
        metadata = arguments.pop("videos_kwargs", {}).get("video_metadata", [])
        videos = zip(arguments.pop("videos", [[]])[0], metadata, strict=True)
        picture, pictures = processor.image_token, []

        def expand(placeholder: re.Match[str]) -> str:
            if placeholder[0] == picture:
                pictures.append(next(stills))
                return str(picture)
            frames, timing = next(videos)
            pictures.extend(frames)
            times = enumerate(timing.timestamps, 1)
            return "\n".join(f"Frame{number} at {time:.1f} s: {picture}" for number, time in times)

        text = re.sub(f"{re.escape(picture)}|{re.escape(processor.video_token)}", expand, text)
        arguments["images_kwargs"] = {
            "input_data_format": "channels_last",
            # Tiles keep a picture's detail, and cost as much as 13 frames.
            "crop_to_patches": len(pictures) == 1,
        }
        return processor(text=[text], images=[pictures], **arguments)

    def vision_passes(self, inputs: Inputs) -> int:
        return len(inputs["pixel_values"]) if "pixel_values" in inputs else 1

    def torch_inputs(self, model: Any, inputs: Inputs) -> Inputs:
        """Tile by tile: in one batch, every tile's activations would be in memory together."""
        if "pixel_values" not in inputs:
            return inputs
        rest = dict(inputs)
        tiles = rest.pop("pixel_values").split(1)
        features = [model.model.get_image_features(tile).pooler_output for tile in tiles]
        encoded = BaseModelOutputWithPooling(pooler_output=torch.cat(features))
        return rest | {"mm_encoder_outputs": {"image": encoded}}


ADAPTER = InternVl3()
