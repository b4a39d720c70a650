"""The stock transformers recipe, which the engine is compared with."""

import numpy as np
import transformers as tf
from transformers.video_utils import VideoMetadata

from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION


def stock_inputs(processor, model_type, asked):
    clip, smolvlm = asked.clip, model_type == "smolvlm"
    instructed = asked.think and model_type in ("qwen3_vl", "cosmos3_omni")
    texts = [text for turn in asked.history for text in (turn.question, turn.answer)]
    texts.append(f"{asked.question}\n\n{THINKING_INSTRUCTION}" if instructed else asked.question)
    messages = [
        {"role": "assistant" if at % 2 else "user", "content": [{"type": "text", "text": text}]}
        for at, text in enumerate(texts)
    ]
    options = {} if smolvlm else {"return_mm_token_type_ids": True}
    if len(clip.frames) == 1:
        media = {"type": "image", "image": clip.frames[0]}
    else:
        media = {"type": "video", "video": np.stack(clip.frames)}
        indices = [round(1000 * time) for time in clip.times]
        metadata = VideoMetadata(
            round(1000 * clip.duration), fps=1000, duration=clip.duration, frames_indices=indices
        )
        options |= {
            "video_metadata": [metadata],
            "do_sample_frames": False,
            "return_metadata": True,
        }
    messages[0]["content"].insert(0, media)
    if not smolvlm:
        system = [{"type": "text", "text": "You are a helpful assistant."}]
        messages.insert(0, {"role": "system", "content": system})
    inputs = processor.apply_chat_template(
        messages,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=options,
        **({"enable_thinking": asked.think} if model_type == "cosmos3_edge" else {}),
    )
    inputs.pop("video_metadata", None)
    return inputs


class Stock:
    def __init__(self, folder, dtype="float32", device="cpu"):
        self.processor = tf.AutoProcessor.from_pretrained(folder)
        self.model = tf.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(device)

    def tokens(self, asked, **options):
        inputs = stock_inputs(self.processor, self.model.config.model_type, asked)
        output = self.model.generate(
            **inputs.to(self.model.device),
            max_new_tokens=asked.max_tokens,
            do_sample=False,
            **options,
        )
        written = output[0, inputs["input_ids"].shape[1] :].tolist()
        return tuple(token for token in written if token != self.processor.tokenizer.eos_token_id)
