"""Writes a tiny Qwen3-VL, Reason2's architecture, as the two GGUF files that llama.cpp loads.

Its layers are zeros, so each token alone picks the next, and it recites one reply.
It is run with the `gguf` package on the path, not imported.

Usage: tiny_gguf.py FOLDER
"""

import sys
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

WIDTH, VISION_WIDTH, PATCH = 64, 32, 16
# A prompt ends in a line break, which the tokenizer writes as Ċ.
SCRIPT = ["Ċ", "<think>", "Hmm", "Ġboxes", "</think>", "Yes", ",Ġsafe", "<|im_end|>"]
CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"]
TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def write_language_model(path):
    words = [*sorted(ByteLevel.alphabet()), "ĀĀ", *SCRIPT[1:-1]]
    tokens = words + CONTROL
    file = gguf.GGUFWriter(path, "qwen3vl")
    file.add_context_length(262144)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(WIDTH)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_layer_norm_rms_eps(1e-6)
    file.add_rope_dimension_sections([12, 10, 10, 0])
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("qwen2")
    file.add_token_list(tokens)
    file.add_token_types(
        [gguf.TokenType.NORMAL] * len(words) + [gguf.TokenType.CONTROL] * len(CONTROL)
    )
    file.add_token_merges(["Ā Ā"])  # There must be one.
    file.add_eos_token_id(tokens.index("<|im_end|>"))
    file.add_add_bos_token(False)
    file.add_chat_template(TEMPLATE)

    embeddings, head = np.zeros((2, len(tokens), WIDTH), np.float32)
    for axis, (token, successor) in enumerate(pairwise(map(tokens.index, SCRIPT))):
        embeddings[token, axis], head[successor, axis] = 1, 10
    file.add_tensor("token_embd.weight", embeddings)
    file.add_tensor("output.weight", head)
    file.add_tensor("output_norm.weight", np.ones(WIDTH, np.float32))
    norms = ("attn_norm", "attn_q_norm", "attn_k_norm", "ffn_norm")
    linears = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = dict.fromkeys(norms, (WIDTH,)) | dict.fromkeys(linears, (WIDTH, WIDTH))
    finish(file, {f"blk.0.{name}.weight": shape for name, shape in shapes.items()})


def write_projector(path):
    width, file = VISION_WIDTH, gguf.GGUFWriter(path, "clip")
    file.add_clip_has_vision_encoder(True)
    file.add_clip_projector_type(gguf.VisionProjectorType.QWEN3VL)
    file.add_vision_projection_dim(WIDTH)
    file.add_vision_image_size(4 * PATCH)
    file.add_vision_patch_size(PATCH)
    file.add_vision_spatial_merge_size(2)
    file.add_vision_embedding_length(width)
    file.add_vision_feed_forward_length(width)
    file.add_vision_block_count(1)
    file.add_vision_head_count(1)
    file.add_vision_attention_layernorm_eps(1e-6)
    file.add_vision_image_mean([0.5] * 3)
    file.add_vision_image_std([0.5] * 3)
    file.add_vision_use_gelu(True)
    layers = {
        "v.patch_embd": (width, 3, PATCH, PATCH),
        "v.blk.0.ln1": (width,),
        "v.blk.0.attn_qkv": (3 * width, width),
        "v.blk.0.attn_out": (width, width),
        "v.blk.0.ln2": (width,),
        "v.blk.0.ffn_up": (width, width),
        "v.blk.0.ffn_down": (width, width),
        "v.post_ln": (width,),
        "mm.0": (4 * width, 4 * width),
        "mm.2": (WIDTH, 4 * width),
    }
    shapes = {
        "v.patch_embd.weight.1": layers["v.patch_embd"],
        "v.position_embd.weight": (16, width),
    }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    finish(file, shapes)


def finish(file, zeros):
    for name, shape in zeros.items():
        file.add_tensor(name, np.zeros(shape, np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


if __name__ == "__main__":
    write_language_model(Path(sys.argv[1], "model.gguf"))
    write_projector(Path(sys.argv[1], "mmproj.gguf"))
