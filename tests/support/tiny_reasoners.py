"""Tiny checkpoints of the real reasoner architectures, laid out as their repos are."""

import json
from itertools import pairwise

import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

ARCHITECTURES = ("qwen3_vl", "cosmos3_omni", "cosmos3_edge")
VISION_TOKENS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|vision_start|>{{ '<|video_pad|>' if part.type == 'video' else '<|image_pad|>' }}"
    "<|vision_end|>{% endif %}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
EDGE_ENDING = "{{ '<think>\\n' if enable_thinking | default(true) else '<think></think>' }}"
SMALL_SIZE = {"shortest_edge": 64 * 64, "longest_edge": 96 * 1024}


def byte_tokenizer(words=(), special_think_tags=False):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({symbol: at for at, symbol in enumerate(alphabet)}, merges=[]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(
        ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *VISION_TOKENS.values()]
    )
    core.add_tokens(
        [AddedToken(tag, special=special_think_tags) for tag in ("<think>", "</think>")]
    )
    core.add_tokens([word for word in words if not word.startswith(("<think", "</think", "<|"))])
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|endoftext|>"
    )


def make_processor(architecture, tokenizer, size=SMALL_SIZE):
    if architecture == "cosmos3_edge":
        images, videos = tf.Cosmos3EdgeImageProcessor, tf.Cosmos3EdgeVideoProcessor
        return tf.Cosmos3EdgeProcessor(
            images(size=size), tokenizer, videos(size=size), chat_template=TEMPLATE + EDGE_ENDING
        )
    images = tf.Qwen2VLImageProcessor(patch_size=16, size=size)
    return tf.Qwen3VLProcessor(
        images, tokenizer, tf.Qwen3VLVideoProcessor(size=size), chat_template=TEMPLATE
    )


def vision_token_ids(tokenizer):
    return {key: tokenizer.convert_tokens_to_ids(token) for key, token in VISION_TOKENS.items()}


def build_reasoner(
    folder, architecture="qwen3_vl", *, script=None, special_think_tags=False, spread=0.25
):
    """With `script`, a list of distinct tokens, it recites them; a repeated one makes it loop."""
    tokenizer = byte_tokenizer(script or (), special_think_tags)
    torch.manual_seed(1)
    model = tf.AutoModelForImageTextToText.from_config(tiny_config(architecture, tokenizer, spread))
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    if script:
        teach(model, tokenizer, ["Ċ", *script])
    model.save_pretrained(folder)
    make_processor(architecture, tokenizer).save_pretrained(folder)
    if architecture != "qwen3_vl":
        _lay_out_as_cosmos3(folder)
    return folder


def tiny_config(architecture, tokenizer, spread):
    text = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        # Large weights make a wrong position change the greedy tokens.
        "initializer_range": spread,
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e3, "mrope_section": [4, 2, 2]},
    }
    shared = {"text_config": text, **vision_token_ids(tokenizer)}
    vision = {"hidden_size": 32, "intermediate_size": 48, "initializer_range": 0.25}
    if architecture == "cosmos3_edge":
        vision |= {"num_hidden_layers": 2, "num_attention_heads": 2, "num_patches": 16}
        return tf.Cosmos3EdgeConfig(vision_config=vision, projector_hidden_size=48, **shared)
    vision |= {"depth": 2, "num_heads": 2, "out_hidden_size": 64, "patch_size": 16}
    vision |= {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    kind = tf.Qwen3VLConfig if architecture == "qwen3_vl" else tf.Cosmos3OmniConfig
    return kind(vision_config=vision, **shared)


@torch.no_grad()
def teach(model, tokenizer, *scripts):
    """Silence the layers, so that each token's embedding alone picks the next token."""
    for parameter in model.get_decoder().layers.parameters():
        parameter.zero_()
    embeddings, head = model.get_input_embeddings().weight.zero_(), model.lm_head.weight.zero_()
    following = {}
    for script in scripts:
        for token, successor in pairwise(tokenizer.convert_tokens_to_ids([*script, "<|im_end|>"])):
            following.setdefault(token, successor)
    for axis, (token, successor) in enumerate(following.items()):
        embeddings[token, axis], head[successor, axis] = 1, 10


def _lay_out_as_cosmos3(folder):
    """The reasoner shares shards with the generator, and only a root index points at them."""
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    text_names = ("layers.", "embed_tokens.", "norm.", "lm_head.")
    shard = "transformer/diffusion_pytorch_model-0000{}-of-00002.safetensors".format
    homes = {
        name: shard(1) if name.startswith(text_names) else "vision_encoder/model.safetensors"
        for name in tensors
    }
    files = {home: {} for home in homes.values()}
    for name, home in homes.items():
        files[home][name] = tensors[name]
    files[shard(1)]["layers.0.mlp_moe_gen.up_proj.weight"] = torch.zeros(4, 4)
    files[shard(2)] = {"proj_in.weight": torch.zeros(4, 4)}
    files["vae/diffusion_pytorch_model.safetensors"] = {"decoder.weight": torch.zeros(4)}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        save_file(content, folder / name, metadata={"format": "pt"})
    index = {"metadata": {"total_size": 0}, "weight_map": homes}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "model_index.json").write_text("{}")
