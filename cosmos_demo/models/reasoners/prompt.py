"""Build a prompt in two parts: the clip, which is encoded once, and the conversation after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers.video_utils import VideoMetadata

from cosmos_demo.answers import THINK_OPEN
from cosmos_demo.catalog.reasoners import Family, Thinking
from cosmos_demo.errors import UserError
from cosmos_demo.media import Clip
from cosmos_demo.models.control_tokens import FORMAT_TAGS, defuse_thoughts, defuser
from cosmos_demo.models.reasoners.adapter import adapter_for
from cosmos_demo.models.reasoners.job import Exchange, PrefillJob, ReasonJob, View, time_stamp

_WIDEST_ASPECT = 190
_DESCRIBE = "In two sentences, describe the place and the main objects in it."
# Marks where a rendered template is cut: before the first question, and at a description.
_SEAM = "\ue000seam\ue000"


@dataclass(frozen=True)
class Rendered:
    head: str
    tail: str
    # For a model that is prompted to describe the clip: what follows its description.
    after_description: str = ""

    @property
    def opens_thought(self) -> bool:
        return self.tail.rstrip().endswith(THINK_OPEN)


@dataclass(frozen=True)
class ClipPrompt:
    """The model's inputs through the last vision token, and the text from there to the question."""

    inputs: dict[str, torch.Tensor]
    bridge: str


class Prompter:
    def __init__(self, processor: Any, family: Family) -> None:
        self._processor = processor
        self._family = family
        self.adapter = adapter_for(family)
        self.tokenizer = processor.tokenizer
        defuse = defuser(self.tokenizer, keep=FORMAT_TAGS)
        self._as_text = lambda text: defuse(text).replace(_SEAM, "seam")

    def render(self, job: PrefillJob) -> Rendered:
        turns = job.turns(self._family) if isinstance(job, ReasonJob) else [Exchange("", "")]
        messages = self._messages(job, turns)
        switchable = "enable_thinking" in str(self._processor.chat_template)
        switch = {"enable_thinking": job.think} if switchable else {}
        text = self._processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **switch
        )
        head, _, tail = text.partition(_SEAM)
        tail, described, after = tail.partition(_SEAM)
        return Rendered(head, tail.rstrip(" ") if described else tail, after)

    def clip_prompt(self, clip: Clip, head: str, also: Sequence[View] = ()) -> ClipPrompt:
        if not clip.frames:
            start, *rest = self.encode(head)
            only = {"input_ids": torch.tensor([[start]]), "mm_token_type_ids": torch.tensor([[0]])}
            return ClipPrompt(only, self.decode(rest))
        media = self._media_arguments([View("", clip), *also])
        tokens = {"images": "image_token", "videos": "video_token"}
        if any(
            getattr(self._processor, tokens[kind]) not in head for kind in tokens if kind in media
        ):
            raise UserError(
                "This model's chat template leaves out the video or picture.",
                "Copy the chat template of its base model into the checkpoint.",
            )
        bos = self.tokenizer.bos_token
        inputs = self.adapter.process(
            self._processor,
            head,
            add_special_tokens=not (bos and head.startswith(bos)),
            # Without these, Edge fails and the others silently misplace the vision tokens.
            return_mm_token_type_ids=True,
            return_tensors="pt",
            **media,
        )
        ids, kinds = inputs["input_ids"], inputs["mm_token_type_ids"]
        end = int(kinds[0].nonzero()[-1]) + 1
        tensors = {name: value for name, value in inputs.items() if torch.is_tensor(value)}
        del tensors["attention_mask"]
        tensors |= {"input_ids": ids[:, :end], "mm_token_type_ids": kinds[:, :end]}
        return ClipPrompt(tensors, self.decode(ids[0, end:].tolist()))

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _messages(self, job: PrefillJob, turns: list[Exchange]) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        for turn in turns:
            messages.append(_message("user", self._as_text(turn.question)))
            messages.append(_message("assistant", self._as_text(defuse_thoughts(turn.answer))))
        messages.pop()
        if job.think and self._family.thinking is Thinking.PROMPTED:
            # First, so that a follow-up such as "Why?" still follows the answer that it is about.
            messages[:0] = [_message("user", _DESCRIBE), _message("assistant", _SEAM)]
        first = messages[0]["content"]
        first[0]["text"] = _SEAM + first[0]["text"]
        first[:0] = self._media_parts(job.views)
        system = self._as_text(job.system_prompt(self._family))
        return [_message("system", system), *messages] if system else messages

    def _as_video(self, view: View, among: Sequence[View]) -> bool:
        return not view.is_still and (len(among) == 1 or self.adapter.takes_several_videos)

    def _media_parts(self, views: Sequence[View]) -> list[dict[str, str]]:
        parts = []
        for view in views:
            if view.name:
                parts.append(_text(self._as_text(view.introduction)))
            if self._as_video(view, views):
                parts.append({"type": "video"})
            elif view.is_still:
                parts.append({"type": "image"})
            else:
                for time in view.clip.times:
                    parts += [_text(time_stamp(time)), {"type": "image"}]
            if view.name:
                parts.append(_text("\n"))
        return parts

    def _media_arguments(self, views: Sequence[View]) -> dict[str, Any]:
        videos: list[Clip] = []
        pictures: list[np.ndarray] = []
        for view in views:
            _check_aspect(view.clip)
            if self._as_video(view, views):
                videos.append(view.clip)
            else:
                pictures += view.clip.frames
        arguments: dict[str, Any] = {}
        if pictures:
            arguments["images"] = [pictures]
            arguments["images_kwargs"] = self._media_options(len(views), still=True)
        if videos:
            arguments["videos"] = [[np.stack(clip.frames) for clip in videos]]
            arguments["videos_kwargs"] = self._media_options(len(views), still=False) | {
                "video_metadata": list(map(_metadata, videos)),
                "do_sample_frames": False,
                "return_metadata": True,
            }
        return arguments

    def _media_options(self, views: int, *, still: bool) -> dict[str, Any]:
        processor = self._processor.image_processor if still else self._processor.video_processor
        options = self.adapter.media_options(processor, self._family, still=still)
        if self.adapter.takes_several_videos and "size" in options:
            # The processor's least and most pixels are for each view, and these share them.
            options["size"] = {bound: pixels // views for bound, pixels in options["size"].items()}
        # Said outright, because a frame 1 or 3 pixels high would be guessed wrongly.
        return {"input_data_format": "channels_last"} | options


def _check_aspect(clip: Clip) -> None:
    height, width = clip.frames[0].shape[:2]
    if max(height, width) > _WIDEST_ASPECT * min(height, width):
        raise UserError(
            f"A picture of {width}×{height} pixels is too narrow for the model.",
            "Crop it to the part that matters.",
        )


def _metadata(clip: Clip) -> VideoMetadata:
    """Frames are already sampled. Milliseconds as indices keep uneven times true."""
    return VideoMetadata(
        total_num_frames=round(clip.duration * 1000),
        fps=1000,
        duration=clip.duration,
        frames_indices=[round(time * 1000) for time in clip.times],
    )


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "content": [_text(text)]}
