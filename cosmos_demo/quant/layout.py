"""The names under which an NVFP4 checkpoint stores things, as nvidia-modelopt chose them."""

BLOCK = 16  # Neighbours in a row that share one scale.
BYTES_A_WEIGHT = 1 / 2 + 1 / BLOCK

WEIGHTS_FILE = "diffusion_pytorch_model.safetensors"

# Each follows the name of a Linear.
CODES = ".weight"
SCALES = ".weight_quantizer._scale"
GLOBAL_SCALE = ".weight_quantizer._double_scale"
LARGEST = ".weight_quantizer._amax"
INPUT_SCALE = ".input_quantizer._pre_quant_scale"


def is_quantized(linear_name: str) -> bool:
    """Whether the published Cosmos3 checkpoint packs this Linear: both towers and the text head."""
    return linear_name.startswith("layers.") or linear_name == "lm_head"
