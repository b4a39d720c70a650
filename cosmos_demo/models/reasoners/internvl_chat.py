"""Convert InternVL3 from its original layout, which needs remote code, to that of transformers."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from cosmos_demo.errors import UserError
from cosmos_demo.models.checkpoint_errors import reading
from cosmos_demo.models.reasoners.checkpoint import TOKENIZER, check_whole, read_json
from cosmos_demo.models.reasoners.quantization import stored_settings
from cosmos_demo.models.reasoners.tensors import read_tensors
from cosmos_demo.run import RunContext
from cosmos_demo.storage import write_json

MODEL_TYPE = "internvl_chat"

_LAYER = r"^vision_model\.encoder\.layers\.(\d+)\."
_NEW_LAYER = r"vision_tower.encoder.layer.\1."
# The first that matches applies. The language model's names stay as they are.
_NEW_NAMES = {
    r"^vision_model\.embeddings\.class_embedding": "vision_tower.embeddings.cls_token",
    r"^vision_model\.embeddings\.position_embedding": "vision_tower.embeddings.position_embeddings",
    r"^vision_model\.embeddings\.patch_embedding": (
        "vision_tower.embeddings.patch_embeddings.projection"
    ),
    _LAYER + r"attn\.proj": _NEW_LAYER + "attention.projection_layer",
    _LAYER + "attn": _NEW_LAYER + "attention",
    _LAYER + "ls": _NEW_LAYER + "lambda_",
    _LAYER + "norm1": _NEW_LAYER + "layernorm_before",
    _LAYER + "norm2": _NEW_LAYER + "layernorm_after",
    _LAYER: _NEW_LAYER,
    r"^mlp1\.0": "multi_modal_projector.layer_norm",
    r"^mlp1\.1": "multi_modal_projector.linear_1",
    r"^mlp1\.3": "multi_modal_projector.linear_2",
}
_SHARED_VISION_SETTINGS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
    "norm_type",
    "patch_size",
)
_MEDIA_TOKENS = {
    "start_image_token": "<img>",
    "end_image_token": "</img>",
    "context_image_token": "<IMG_CONTEXT>",
    "video_token": "<video>",
}
# The original leaves its prompts to its remote code, which writes ChatML.
_TEMPLATE = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' }}"
    "{% for part in ([{'type': 'text', 'text': turn.content}] if turn.content is string"
    " else turn.content) %}"
    "{{ {'image': '<IMG_CONTEXT>\\n', 'video': '<video>\\n'}.get(part.type) or part.text }}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)
# ImageNet's, which the original code has built in.
_MEAN, _DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def convert_config(label: str, original: Mapping[str, Any]) -> Any:
    text, vision = dict(original["llm_config"]), original["vision_config"]
    kind = text.pop("model_type", None)
    if kind != "qwen2" or original.get("ps_version") != "v2":
        raise UserError(
            f"{label} is an InternVL with a {kind} language model or an older image layout, "
            "which this app cannot convert.",
            "Give its -hf version, or an InternVL3 that is built on Qwen2.5 (all sizes but 9B).",
        )
    for unwanted in ("_name_or_path", "auto_map", "quantization_config"):
        text.pop(unwanted, None)
    side = original.get("force_image_size") or vision["image_size"]
    ratio = original["downsample_ratio"]
    return transformers.InternVLConfig(
        text_config=transformers.Qwen2Config(**text),
        vision_config=transformers.InternVLVisionConfig(
            **{name: vision[name] for name in _SHARED_VISION_SETTINGS if name in vision},
            image_size=side,
            attention_bias=vision["qkv_bias"],
            use_qk_norm=vision["qk_normalization"],
        ),
        image_seq_length=int((side // vision["patch_size"] * ratio) ** 2),
        downsample_ratio=ratio,
        vision_feature_layer=original.get("select_layer", -1),
        tie_word_embeddings=text.get("tie_word_embeddings", False),
        architectures=["InternVLForConditionalGeneration"],
    )


def convert(label: str, source: Path, target: Path, run: RunContext) -> None:
    """Writes safetensors, a shard for each of the original's. AWQ weights stay as they are."""
    original = read_json(label, source / "config.json")
    with reading(label, "its tokenizer"):
        config = convert_config(label, original)
        processor = _processor(source, config)
    config.image_token_id = processor.image_token_id
    if quantization := stored_settings(original):
        config.quantization_config = quantization
    config.save_pretrained(target)
    processor.save_pretrained(target)
    # TensorRT Edge-LLM reads the pictures' settings from a file of their own.
    processor.image_processor.save_pretrained(target)
    end = processor.tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|endoftext|>"])
    transformers.GenerationConfig(eos_token_id=end).save_pretrained(target)

    files, homes = check_whole(label, source, [TOKENIZER]), dict[str, str]()
    for number, file in enumerate(files, 1):
        run.check()
        shard = f"model-{number:05}-of-{len(files):05}.safetensors"
        with reading(label, file.name):
            # Copies, since safetensors refuses tensors that share memory.
            tensors = {name: each.contiguous().clone() for name, each in _renamed(file)}
        try:
            save_file(tensors, target / shard, {"format": "pt"})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        homes |= dict.fromkeys(tensors, shard)
    write_json(target / "model.safetensors.index.json", {"metadata": {}, "weight_map": homes})


def _renamed(file: Path) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in read_tensors([file]).items():
        if pattern := next((each for each in _NEW_NAMES if re.match(each, name)), None):
            name = re.sub(pattern, _NEW_NAMES[pattern], name)
        if ".qkv." in name:
            for letter, third in zip("qkv", tensor.chunk(3), strict=True):
                yield name.replace(".qkv.", f".{letter}_proj."), third
        else:
            yield name, tensor


def _processor(source: Path, config: Any) -> Any:
    tokenizer = transformers.Qwen2Tokenizer.from_pretrained(
        source, extra_special_tokens=_MEDIA_TOKENS
    )
    height, width = config.vision_config.image_size
    pictures = {
        "size": {"height": height, "width": width},
        "image_mean": _MEAN,
        "image_std": _DEVIATION,
    }
    return transformers.InternVLProcessor(
        image_processor=transformers.GotOcr2ImageProcessor(**pictures),
        tokenizer=tokenizer,
        video_processor=transformers.InternVLVideoProcessor(**pictures),
        image_seq_length=config.image_seq_length,
        chat_template=_TEMPLATE,
    )
