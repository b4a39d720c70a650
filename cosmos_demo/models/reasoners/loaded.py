"""A loaded reasoner: encode each clip once, then answer questions about it."""

import time
from collections.abc import Callable

import torch

from cosmos_demo.answers import THINK_CLOSE, THINK_OPEN, ThinkingSplitter
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Draft, Progress
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.clip_cache import ClipCache, EncodedClip
from cosmos_demo.models.reasoners.decode import Decoder
from cosmos_demo.models.reasoners.job import PrefillJob, ReasonJob
from cosmos_demo.models.reasoners.memory import with_context
from cosmos_demo.models.reasoners.network import Network
from cosmos_demo.models.reasoners.prompt import Prompter, Rendered
from cosmos_demo.models.reasoners.reply import Reply
from cosmos_demo.models.reasoners.weights import load_processor
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of

# Room for a few words, and for the tag that closes an overdue thought.
_FEWEST_FREE_TOKENS = 64


def load_reasoner(
    model: Reasoner, load: LoadRequest, load_network: Callable[[Reasoner, LoadRequest], Network]
) -> "LoadedReasoner":
    prompter = Prompter(load_processor(model.name, load.folder), model.family)
    load.run.check()
    model = with_context(model, load.plan.context_tokens)
    network = load_network(model, load)
    device = load.plan.device_name or load.hardware.device_name
    return LoadedReasoner(model, prompter, network, load.plan, device)


class LoadedReasoner:
    def __init__(
        self, model: Reasoner, prompter: Prompter, network: Network, plan: Plan, device: str
    ) -> None:
        self._model = model
        self.prompter = prompter
        self.network = network
        self._plan = plan
        self._device = device
        self._clips = ClipCache(model.family.context_tokens)
        tokenizer = prompter.tokenizer
        self._end_tokens = network.end_tokens | {tokenizer.eos_token_id}
        self._silent_tokens = {
            number
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special and token.content not in (THINK_OPEN, THINK_CLOSE)
        }

    def run(self, job: PrefillJob, run: RunContext) -> None:
        started = time.perf_counter()
        rendered = self.prompter.render(job)
        key = job.clip_key + rendered.head
        with torch.inference_mode():
            cached = self._clips.get(key)
            clip = cached or self._encode(key, job, rendered, run)
            if isinstance(job, ReasonJob):
                try:
                    self._answer(job, rendered, key, clip, cached is not None, started, run)
                finally:
                    if job.once and cached is None:
                        self._clips.drop(key)

    def held_bytes(self) -> int:
        return self.network.held_bytes() + self._clips.held_bytes()

    def drop_caches(self) -> None:
        self._clips.clear()

    def _encode(
        self, key: str, job: PrefillJob, rendered: Rendered, run: RunContext
    ) -> EncodedClip:
        frames = count_of(job.frame_count, "frame")
        stage = "Looking at the picture" if job.clip.is_picture else f"Watching {frames}"

        def on_step(fraction: float) -> None:
            run.check()
            run.emit(Progress(stage if job.clip.frames else "Reading", fraction))

        on_step(0.0)
        prompt = self.prompter.clip_prompt(job.clip, rendered.head, job.also)
        length = prompt.inputs["input_ids"].shape[1]
        self._room_after(length)
        self._clips.make_room(key, length)
        clip = EncodedClip(self.network.encode(prompt.inputs, on_step), length, prompt.bridge)
        self._clips.put(key, clip)
        return clip

    def _answer(
        self,
        job: ReasonJob,
        rendered: Rendered,
        key: str,
        clip: EncodedClip,
        was_cached: bool,
        started: float,
        run: RunContext,
    ) -> None:
        context, resume = clip.context, job.resume or Draft()
        prompt = context.tokens[: clip.length] + self.prompter.encode(clip.bridge + rendered.tail)
        given = prompt + list(resume.tokens)
        question = self.prompter.encode(rendered.after_description)
        used = len(given) + (0 if THINK_CLOSE in resume.text else len(question))
        limit = min(job.max_tokens, self._room_after(used))
        self._clips.make_room(key, used + limit)
        # The last token is always run again, for its logits.
        kept = _shared_length(context.tokens, given[:-1])
        context.rewind(kept)

        prompted = bool(question)
        splitter = ThinkingSplitter(opened=rendered.opens_thought, expected=job.think)
        reply = Reply(
            splitter,
            self.prompter.decode,
            self._silent_tokens,
            run.emit,
            prompted=prompted,
            draft=resume,
        )
        decoder = Decoder(context, prompt, reply, job.sampling, self._end_tokens, run.stop)
        if prompted:
            finish = decoder.write_prompted(limit, question, job.think_seconds)
        elif job.think_seconds:
            finish = decoder.write_in_time(limit, self.prompter.encode, job.think_seconds)
        else:
            finish = decoder.write(limit)
        draft = reply.finish()
        writing_seconds = decoder.last_token_at - decoder.first_token_at
        run.emit(
            Done(
                reasoning=splitter.reasoning,
                answer=splitter.answer,
                finish=finish,
                model=self._model.id,
                model_name=self._model.name,
                stand_in=self._model.family.stand_in,
                prompted_reasoning=prompted,
                backend=self._plan.backend,
                precision=self._plan.precision,
                device=self._device,
                frame_times=tuple(job.clip.times),
                prompt_tokens=len(prompt) + len(question),
                cached_tokens=kept if was_cached else 0,
                new_tokens=decoder.written,
                first_token_seconds=max(0.0, decoder.first_token_at - started),
                tokens_per_second=(decoder.written - 1) / writing_seconds
                if writing_seconds
                else 0.0,
                draft=draft,
            )
        )

    def _room_after(self, used: int) -> int:
        capacity = self._model.family.context_tokens
        room = capacity - used - _FEWEST_FREE_TOKENS
        if room <= 0:
            raise UserError(
                f"The clip and the conversation come to {used:,} tokens, which leaves no room "
                f"for an answer within {capacity:,}.",
                "Start a new conversation, shorten the question, or use fewer frames.",
            )
        return room


def _shared_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))
