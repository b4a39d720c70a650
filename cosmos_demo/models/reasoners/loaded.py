"""A loaded reasoner: encode each clip once, then answer questions about it."""

import random
import time
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from cosmos_demo.answers import THINK_CLOSE, THINK_OPEN, ThinkingSplitter
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.events import Draft, Progress
from cosmos_demo.media import Clip
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import Plan
from cosmos_demo.models.reasoners.clip_cache import ClipCache, EncodedClip
from cosmos_demo.models.reasoners.decode import Decoder
from cosmos_demo.models.reasoners.done import done_event
from cosmos_demo.models.reasoners.grammar import Grammar, Grammars
from cosmos_demo.models.reasoners.job import PrefillJob, ReasonJob
from cosmos_demo.models.reasoners.memory import with_context
from cosmos_demo.models.reasoners.network import FallsBack, Network
from cosmos_demo.models.reasoners.prompt import Prompter, Rendered
from cosmos_demo.models.reasoners.reply import Reply
from cosmos_demo.models.reasoners.sampling import Sampler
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
        self.model = model
        self.prompter = prompter
        self.network = network
        self.plan = plan
        self.device = device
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

    @torch.inference_mode()
    def warm_up(self, run: RunContext) -> None:
        """Take every kind of step once, so that the first question does not wait for kernels."""
        report, prompter = run.reporter(f"Warming up {self.model.name}"), self.prompter
        picture = Clip([np.full((64, 64, 3), 128, np.uint8)], [0.0], 0.0)
        rendered = prompter.render(PrefillJob(picture, think=False))
        prompt = prompter.clip_prompt(picture, rendered.head)
        context = self.network.encode(prompt.inputs, report)
        sampler = Sampler(self.model.family.direct_sampling)
        try:
            unread = prompter.encode(prompt.bridge + rendered.tail)
            for _ in range(2):
                unread = [sampler.choose(sampler.scores(context.extend(unread)), 0.5)]
        finally:
            context.release()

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
        self._clips.make_room(key, used + limit + _FEWEST_FREE_TOKENS)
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
        seed = random.getrandbits(64) if job.seed is None else job.seed
        decoder = Decoder(context, prompt, reply, job.sampling, self._end_tokens, run.stop, seed)
        grammar = self._grammar(job, rendered, resume)
        if prompted:
            finish = decoder.write_prompted(limit, question, job.think_seconds, grammar)
        elif grammar:
            finish = decoder.write_structured(
                limit, self.prompter, job.think_seconds, grammar, job.think
            )
        elif job.think_seconds:
            finish = decoder.write_in_time(limit, self.prompter.encode, job.think_seconds)
        else:
            finish = decoder.write(limit)
        draft = reply.finish()
        if isinstance(self.network, FallsBack) and (notice := self.network.take_notice()):
            run.note(notice)
        run.emit(
            done_event(
                self,
                job,
                splitter,
                finish,
                draft,
                prompt_tokens=len(prompt) + len(question),
                cached_tokens=kept if was_cached else 0,
                new_tokens=decoder.written,
                times=(started, decoder.first_token_at, decoder.last_token_at),
                prompted=prompted,
            )
        )

    @cached_property
    def _grammars(self) -> Grammars:
        return Grammars(self.prompter.tokenizer, self.model.shape.vocabulary, self._end_tokens)

    def _grammar(self, job: ReasonJob, rendered: Rendered, resume: Draft) -> Grammar | None:
        """For the job's schema, and past as much of the answer as `resume` holds."""
        if job.schema is None:
            return None
        grammar, answer = self._grammars.start(job.schema), resume.text
        if job.think or rendered.opens_thought:
            _, closed, answer = answer.partition(THINK_CLOSE)
            if not closed:
                return grammar
        for token in [*self.prompter.encode(answer.lstrip()), *resume.undecoded]:
            grammar.accept(token)
        return grammar

    def _room_after(self, used: int) -> int:
        capacity = self.model.family.context_tokens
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
