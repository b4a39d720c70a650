"""Tiny InternVL3 checkpoints: the -hf layout, and the original one in AWQ with only .bin files."""

import json
import re

import torch
import transformers as tf
from tokenizers import pre_tokenizers

TEXT = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.25,
    "max_position_embeddings": 32768,
    "rope_theta": 1000.0,
    "rope_scaling": {"factor": 2.0, "rope_type": "dynamic", "type": "dynamic"},
}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 56,
    "patch_size": 14,
}
MEDIA_TOKENS = {
    "start_image_token": "<img>",
    "end_image_token": "</img>",
    "context_image_token": "<IMG_CONTEXT>",
    "video_token": "<video>",
}
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\\n' }}"
    "{% for part in message.content %}{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}{{ '<video>\\n' if part.type == 'video' else '<IMG_CONTEXT>\\n' }}{% endif %}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
BYTES = {symbol: at for at, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
ADDED = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<img>", "</img>", "<IMG_CONTEXT>"]
GROUP = 32
ORIGINAL_NAMES = [
    ("^model.language_model", "language_model.model"),
    ("^lm_head", "language_model.lm_head"),
    ("^model.vision_tower", "vision_model"),
    (r"\.layer\.", ".layers."),
    ("cls_token", "class_embedding"),
    ("position_embeddings", "position_embedding"),
    ("patch_embeddings.projection", "patch_embedding"),
    (r"\.attention\.", ".attn."),
    ("projection_layer", "proj"),
    ("lambda_", "ls"),
    ("layernorm_before", "norm1"),
    ("layernorm_after", "norm2"),
    ("^model.multi_modal_projector.layer_norm", "mlp1.0"),
    ("^model.multi_modal_projector.linear_1", "mlp1.1"),
    ("^model.multi_modal_projector.linear_2", "mlp1.3"),
]


def build_internvl(hf_folder, original_folder):
    """The -hf folder holds the weights that compressed-tensors' AWQ reader makes of the other."""
    _write_original_tokenizer(original_folder)
    tokenizer = tf.Qwen2Tokenizer.from_pretrained(
        original_folder, extra_special_tokens=MEDIA_TOKENS
    )
    text = TEXT | {"vocab_size": len(BYTES) + len(ADDED), "tie_word_embeddings": False}
    config = tf.InternVLConfig(
        text_config=tf.Qwen2Config(**json.loads(json.dumps(text))),
        vision_config=VISION | {"attention_bias": True},
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
        tie_word_embeddings=False,
    )
    torch.manual_seed(1)
    model = tf.InternVLForConditionalGeneration(config).requires_grad_(False)
    for name, parameter in model.named_parameters():
        # So that no two tensors could be swapped unnoticed.
        parameter.add_(torch.randn_like(parameter), alpha=0.05 if "language" in name else 0.2)
    _write_original_weights(model, original_folder)
    awq = {"quant_method": "awq", "version": "gemm", "bits": 4, "group_size": GROUP}
    original = {
        "model_type": "internvl_chat",
        "auto_map": {"AutoConfig": "configuration_internvl_chat.InternVLChatConfig"},
        "downsample_ratio": 0.5,
        "force_image_size": VISION["image_size"],
        "ps_version": "v2",
        "select_layer": -1,
        "llm_config": text | {"model_type": "qwen2", "quantization_config": awq},
        "vision_config": VISION | {"qkv_bias": True, "qk_normalization": False},
    }
    (original_folder / "config.json").write_text(json.dumps(original))
    (original_folder / "configuration_internvl_chat.py").write_text("raise SystemExit('remote')")

    model.generation_config.eos_token_id = tokenizer.convert_tokens_to_ids(["<|im_end|>", ADDED[0]])
    model.save_pretrained(hf_folder)
    pictures = {
        "size": {"height": 56, "width": 56},
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    images, videos = tf.GotOcr2ImageProcessor(**pictures), tf.InternVLVideoProcessor(**pictures)
    tf.InternVLProcessor(images, tokenizer, videos, 4, TEMPLATE).save_pretrained(hf_folder)


def _write_original_tokenizer(folder):
    folder.mkdir()
    added = {len(BYTES) + at: {"content": each, "special": True} for at, each in enumerate(ADDED)}
    settings = {"added_tokens_decoder": added, "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "vocab.json").write_text(json.dumps(BYTES))
    (folder / "merges.txt").write_text("#version: 0.2\n")


def _write_original_weights(model, folder):
    tensors = {}
    for name, tensor in model.state_dict().items():
        for pattern, old in ORIGINAL_NAMES:
            name = re.sub(pattern, old, name)
        if name.startswith("language_model") and name.endswith("_proj.weight"):
            tensors |= {name.replace("weight", part): each for part, each in _awq(tensor).items()}
        else:
            tensors[name] = tensor
    for name in [each for each in tensors if ".attn.q_proj" in each]:
        thirds = [tensors.pop(name.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        tensors[name.replace("q_proj", "qkv")] = torch.cat(thirds)
    homes = {
        name: f"pytorch_model-0000{at % 2 + 1}-of-00002.bin" for at, name in enumerate(tensors)
    }
    for shard in set(homes.values()):
        torch.save({name: tensors[name] for name in homes if homes[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))


def _awq(weight):
    """Random packed bits. `weight` becomes what an independent reader says that they mean."""
    from compressed_tensors.entrypoints.convert.converters.autoawq import AutoAWQConverter as Awq

    rows, columns = weight.shape
    qweight, qzeros = (
        torch.randint(-(2**31), 2**31, (count, rows // 8)).int()
        for count in (columns, columns // GROUP)
    )
    scales = (torch.rand(columns // GROUP, rows) / 16).half()
    codes, zeros = Awq.reverse_awq_order(*Awq.unpack_awq(qweight, qzeros, 4), 4)
    steps = (codes & 15) - (zeros & 15).repeat_interleave(GROUP, 0)
    weight.copy_((steps * scales.float().repeat_interleave(GROUP, 0)).T)
    return {"qweight": qweight, "qzeros": qzeros, "scales": scales}
