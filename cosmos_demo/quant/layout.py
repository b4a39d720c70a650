"""The names under which a packed checkpoint stores things, as nvidia-modelopt chose them."""

BLOCK = 16  # Neighbours in a row that share one scale.
BYTES_A_WEIGHT = 1 / 2 + 1 / BLOCK
PACKED_BYTES = {"nvfp4": BYTES_A_WEIGHT, "fp8": 1}

WEIGHTS_FILE = "diffusion_pytorch_model.safetensors"

# Each follows the name of a Linear.
CODES = ".weight"
SCALES = ".weight_quantizer._scale"
GLOBAL_SCALE = ".weight_quantizer._double_scale"
LARGEST = ".weight_quantizer._amax"
INPUT_SCALE = ".input_quantizer._pre_quant_scale"
# In FP8, one number scales the whole matrix.
FP8_SCALE = ".weight_scale"
# These repeat it, or serve to round the inputs, which stay in 16 bits here.
FP8_UNUSED = (SCALES, LARGEST, ".input_scale", ".input_quantizer._amax")


def is_quantized(linear_name: str) -> bool:
    """Whether the published Cosmos3 checkpoint packs this Linear: both towers and the text head."""
    return linear_name.startswith("layers.") or linear_name == "lm_head"
