"""How much memory a reasoner needs, worked out before anything is loaded."""

from dataclasses import replace

from cosmos_demo.catalog.reasoners import PATCHES_PER_TOKEN, Reasoner
from cosmos_demo.models.plan import BYTES_PER_VALUE, RUNTIME_BYTES, Footprint, live_values
from cosmos_demo.quant.layout import BYTES_A_WEIGHT

_PACKED_BYTES = {"fp8": 1, "nvfp4": BYTES_A_WEIGHT, "int4": 0.55}
# Such frames are encoded one at a time.
_PATCHES_PER_FIXED_SIZE_FRAME = 1024


def estimate_footprint(model: Reasoner, arithmetic: str, packing: str = "") -> Footprint:
    """The peak for the largest clip with the clip cache full, which is what a lease reserves."""
    shape, family, size = model.shape, model.family, BYTES_PER_VALUE[arithmetic]
    patches = _PATCHES_PER_FIXED_SIZE_FRAME
    if family.total_pixels:
        patches = family.clip_tokens * PATCHES_PER_TOKEN
    vision = patches * live_values(shape.vision_hidden, shape.vision_mlp)
    text = family.clip_tokens * live_values(shape.hidden, shape.mlp)
    saved = shape.layer_parameters * (size - _PACKED_BYTES.get(packing, size))
    return Footprint(
        weights=int(shape.parameters * size - saved),
        cache=family.context_tokens * shape.layers * 2 * shape.kv_width * size,
        working=max(vision, text) * size + RUNTIME_BYTES,
    )


def with_context(model: Reasoner, tokens: int | None) -> Reasoner:
    return replace(model, family=replace(model.family, context_tokens=tokens)) if tokens else model
